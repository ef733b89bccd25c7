package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nikolalohinski/gonja/v2"
	jinjaconfig "github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/loaders"

	"github.com/tilego/tilego/examples/llm/internal/fields"
)

// chatTemplate is where a folder keeps the Jinja template that lays out a conversation.
type chatTemplate struct {
	folder     string
	inSettings json.RawMessage // the chat_template of tokenizer_config.json
	inFile     string          // with no folder, that of a GGUF file
	tokens     map[string]any  // bos_token and its like
}

// Message is a turn of a conversation.
type Message struct {
	Role    string // such as "system", "user" or "assistant"
	Content string
}

// EncodeChat returns the tokens of a conversation in which the model is to answer next.
func (t *Tokenizer) EncodeChat(messages ...Message) ([]int32, error) {
	source, err := t.template.source()
	if err != nil {
		return nil, err
	}
	conversation, err := t.template.render(source, messages)
	if err != nil {
		return nil, fields.Within("chat_template", err)
	}
	return t.encodeBare(conversation) // the template has the tokens that begin a text
}

func (c chatTemplate) source() (string, error) {
	if c.folder == "" && c.inFile == "" {
		return "", errors.New("a chat needs a GGUF file with a tokenizer.chat_template")
	}
	if c.folder == "" {
		return c.inFile, nil
	}
	file, err := os.ReadFile(filepath.Join(c.folder, "chat_template.jinja"))
	if !errors.Is(err, fs.ErrNotExist) {
		return string(file), err
	}
	var only string
	if json.Unmarshal(c.inSettings, &only) == nil && only != "" {
		return only, nil
	}
	type named struct{ Name, Template string }
	var several []named
	if json.Unmarshal(c.inSettings, &several) == nil {
		if i := slices.IndexFunc(several, func(n named) bool { return n.Name == "default" }); i >= 0 {
			return several[i].Template, nil
		}
	}
	return "", fmt.Errorf("a chat needs a chat_template.jinja in %s, or a tokenizer_config.json with a chat_template", c.folder)
}

// generationTags only mark the model's own turns, for training.
var generationTags = regexp.MustCompile(`\{%(-?)\s*(?:end)?generation\s*(-?)%\}`)

// render runs a template with the options and variables that transformers gives it.
func (c chatTemplate) render(source string, messages []Message) (conversation string, err error) {
	defer func() { // gonja panics on some templates
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
	}()
	if slices.ContainsFunc(messages, func(m Message) bool { return m.Role == "tool" || m.Role == "ipython" }) && strings.Contains(source, "tojson") {
		return "", errors.New("the results of tools are not supported, since tojson would spell them otherwise than transformers does")
	}
	source = generationTags.ReplaceAllString(source, "{%$1 if false %}{% endif $2%}")
	options := jinjaconfig.New()
	options.TrimBlocks, options.LeftStripBlocks = true, true
	loader := loaders.MustNewMemoryLoader(map[string]string{"/chat": source}) // so that it can include no file
	template, err := exec.NewTemplate("/chat", options, loader, gonja.DefaultEnvironment)
	if err != nil {
		return "", err
	}
	turns := make([]any, len(messages))
	for i, m := range messages {
		turns[i] = map[string]any{"role": m.Role, "content": m.Content}
	}
	variables := map[string]any{
		"messages":              turns,
		"add_generation_prompt": true,
		"tools":                 nil,
		"documents":             nil,
		"raise_exception":       func(message string) (string, error) { return "", errors.New(message) },
		"strftime_now":          strftimeNow,
	}
	maps.Copy(variables, c.tokens)
	return template.ExecuteToString(exec.NewContext(variables))
}

func strftimeNow(format string) (string, error) {
	now := time.Now()
	var pairs []string
	for code, layout := range map[string]string{"%d": "02", "%m": "01", "%b": "Jan", "%B": "January", "%Y": "2006"} {
		pairs = append(pairs, code, now.Format(layout))
	}
	date := strings.NewReplacer(pairs...).Replace(format)
	if strings.Contains(date, "%") {
		return "", fmt.Errorf("strftime_now(%q) is not supported", format)
	}
	return date, nil
}
