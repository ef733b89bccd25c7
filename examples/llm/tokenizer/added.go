package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// addedToken is a token that is found in the text as a whole, before the text is cut into words.
type addedToken struct {
	ID         int32
	Content    string
	SingleWord bool `json:"single_word"` // it is not found next to a letter or digit
	Lstrip     bool // it takes in the spaces before it
	Rstrip     bool // and after it
	Normalized bool // it is looked for only in what the others leave
}

func (a *addedToken) UnmarshalJSON(text []byte) error {
	if text[0] == '"' { // as tokenizer_config.json may name one
		text = []byte(`{"content":` + string(text) + `}`)
	}
	type plain addedToken
	return fields.Within("added token", fields.DecodeOnly(text, (*plain)(a), "id content single_word lstrip rstrip normalized special __type", nil))
}

// span is an added token, or else text.
type span struct {
	token *addedToken
	text  string
}

// cutAdded cuts a text at the given tokens. Of those that overlap the first wins, and then the longest.
func cutAdded(text string, tokens []addedToken) (spans []span) {
	done := 0
	for at := 0; at < len(text); {
		token := longestAt(text[at:], tokens)
		if token == nil {
			at++
			continue
		}
		start, end := at, at+len(token.Content)
		at = end
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[end:])
		if token.SingleWord && (inWord(before) || inWord(after)) {
			continue
		}
		if token.Lstrip {
			start = len(strings.TrimRightFunc(text[:start], unicode.IsSpace))
		}
		if token.Rstrip {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		if done < start {
			spans = append(spans, span{text: text[done:start]})
		}
		spans, done = append(spans, span{token: token}), end
	}
	if done < len(text) {
		spans = append(spans, span{text: text[done:]})
	}
	return spans
}

func longestAt(text string, tokens []addedToken) (longest *addedToken) {
	for i, token := range tokens {
		if strings.HasPrefix(text, token.Content) && (longest == nil || len(token.Content) > len(longest.Content)) {
			longest = &tokens[i]
		}
	}
	return longest
}

// inWord is \w as Unicode defines it.
func inWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}
