package main

import (
	"errors"
	"io/fs"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxTokens is the length that such models were trained on. The rest of a longer text is left out.
const maxTokens = 256

// vocabulary is the WordPiece tokenizer of an uncased BERT.
type vocabulary struct {
	ids                      map[string]int64
	pad, unknown, start, end int64
}

func readVocabulary(folder fs.FS) (vocabulary, error) {
	text, err := fs.ReadFile(folder, "vocab.txt")
	if err != nil {
		return vocabulary{}, err
	}
	ids := map[string]int64{}
	for i, line := range strings.Split(string(text), "\n") {
		ids[strings.TrimSpace(line)] = int64(i)
	}
	if _, cased := ids["The"]; cased || ids["[SEP]"] == 0 {
		return vocabulary{}, errors.New("vocab.txt is not that of an uncased BERT")
	}
	return vocabulary{ids, ids["[PAD]"], ids["[UNK]"], ids["[CLS]"], ids["[SEP]"]}, nil
}

// words splits a text, in lower case and without accents. Each mark of punctuation and each ideograph is a word.
func words(text string) []string {
	var spaced strings.Builder
	for _, r := range norm.NFD.String(strings.ToLower(text)) {
		switch {
		case unicode.IsSpace(r):
			spaced.WriteByte(' ')
		case unicode.In(r, unicode.Mn, unicode.C) || r == unicode.ReplacementChar:
		case unicode.In(r, unicode.P, unicode.Unified_Ideograph) || r < unicode.MaxASCII && unicode.IsSymbol(r):
			spaced.WriteString(" " + string(r) + " ")
		default:
			spaced.WriteRune(r)
		}
	}
	return strings.Fields(spaced.String())
}

func (v vocabulary) tokens(text string) []int64 {
	ids := []int64{v.start}
	for _, word := range words(text) {
		ids = append(ids, v.pieces([]rune(word))...)
	}
	return append(ids[:min(len(ids), maxTokens-1)], v.end)
}

// pieces takes the longest known start of a word, again and again.
func (v vocabulary) pieces(word []rune) (ids []int64) {
	const longestWord = 100
	prefix := ""
	for end := len(word); len(word) > 0; end-- {
		if end == 0 || end > longestWord {
			return []int64{v.unknown}
		}
		if id, ok := v.ids[prefix+string(word[:end])]; ok {
			ids, word, prefix = append(ids, id), word[end:], "##"
			end = len(word) + 1
		}
	}
	return ids
}
