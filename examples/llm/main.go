// Llm continues a text with a language model from a folder of Hugging Face files, or from a GGUF file. Package lm does the work.
//
//	go run -C examples/llm . -model FOLDER -chat "Why is the sky blue?"
//
// Started by mpirun, torchrun or srun, it splits the model over the ranks.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/examples/llm/lm"
	"github.com/tilego/tilego/examples/llm/tokenizer"
)

type options struct {
	model, device, prompt  string
	count                  int // or 0, for what the model's files say
	chat, endless, float32 bool
	temperatureGiven       bool
	temperature, minP      float64
	seed                   uint64
}

func main() {
	var o options
	flag.StringVar(&o.model, "model", "", "a GGUF file, or the `folder` with config.json, tokenizer.json and the safetensors files")
	flag.StringVar(&o.device, "device", "", "the `device` (default: the best GPU, else cpu)")
	flag.IntVar(&o.count, "n", 0, "the most tokens to generate (default: what generation_config.json says, or 256)")
	flag.BoolVar(&o.chat, "chat", false, "put the prompt to an instruction-tuned model as a question")
	flag.BoolVar(&o.endless, "endless", false, "go on after the model ends its text")
	flag.BoolVar(&o.float32, "float32", false, "multiply in float32, and not in the weights' own type")
	flag.Float64Var(&o.temperature, "temperature", 0, "sample at this temperature; 0 always takes the likeliest token (default: as the model's files say)")
	flag.Float64Var(&o.minP, "min-p", 0.05, "with -temperature, sample only tokens this likely, relative to the likeliest")
	flag.Uint64Var(&o.seed, "seed", 1, "the seed for sampling")
	flag.Parse()
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	o.temperatureGiven = given["temperature"]
	o.prompt = strings.Join(flag.Args(), " ")
	if o.model == "" || o.prompt == "" || given["n"] && o.count < 1 || !(o.temperature >= 0 && o.minP >= 0 && o.minP <= 1) {
		fmt.Fprintln(os.Stderr, "usage: llm -model FOLDER [flags] PROMPT\n-n is at least 1, -temperature at least 0, and -min-p from 0 to 1")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the program at once
	err := run(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "llm:", err)
		os.Exit(1)
	}
}

// request returns what the flags ask for, and else the model's files.
func (o options) request(words *tokenizer.Tokenizer, g checkpoint.Generation) (r lm.Request, err error) {
	if o.chat {
		r.Prompt, err = words.EncodeChat(tokenizer.Message{Role: "user", Content: o.prompt})
	} else {
		r.Prompt, err = words.Encode(o.prompt)
	}
	if err != nil {
		return r, err
	}
	r.Sampling = g.Sampling
	if o.temperatureGiven || !g.Sample {
		r.Sampling = lm.Sampling{Penalty: g.Penalty, Temperature: float32(o.temperature), MinP: float32(o.minP)}
	}
	r.Seed, r.MaxTokens = o.seed, cmp.Or(o.count, g.MaxNew)
	if r.MaxTokens == 0 && g.MaxLength != 0 {
		r.MaxTokens = g.MaxLength - len(r.Prompt)
		if r.MaxTokens < 1 {
			return r, errors.New("the max_length of the model's folder leaves no room after the prompt; give -n")
		}
	}
	r.MaxTokens = cmp.Or(r.MaxTokens, 256)
	if !o.endless {
		r.Stop = g.End
	}
	return r, nil
}

func run(ctx context.Context, o options, out, log io.Writer) error {
	began := time.Now()
	files, err := checkpoint.Open(o.model)
	if err != nil {
		return err
	}
	defer files.Close()
	words, err := files.Tokenizer()
	if err != nil {
		return err
	}
	r, err := o.request(words, files.Generation)
	if err != nil {
		return err
	}
	dev, err := collective.OpenDevice(o.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	group, err := collective.Join(ctx, dev, collective.Options{})
	if err != nil {
		return err
	}
	room := min(len(r.Prompt)+min(max(r.MaxTokens, 1), files.Config.Context), files.Config.Context)
	model, err := lm.New(dev, files, lm.Options{CacheTokens: room, Float32: o.float32, Group: group})
	if err != nil {
		return err
	}
	defer model.Close()
	if group.Rank() > 0 {
		return model.Follow()
	}

	var times []time.Time
	for token, err := range model.Generate(ctx, r) {
		times = append(times, time.Now())
		if err == nil {
			_, err = io.WriteString(out, words.Decode(token))
		}
		if err != nil {
			return err
		}
	}
	fmt.Fprintln(out)
	if len(times) == 0 {
		return nil
	}
	fmt.Fprintf(log, "%s: loaded, and a prompt of %d tokens, in %.2f s", dev.Info().Name, len(r.Prompt), times[0].Sub(began).Seconds())
	const cold = 8 // tokens after the first, which may come at once, and wait for the compiler
	if rest := times[min(cold, len(times)):]; len(rest) > 1 {
		fmt.Fprintf(log, "; %d tokens at %.1f a second", len(times), float64(len(rest)-1)/rest[len(rest)-1].Sub(rest[0]).Seconds())
	}
	fmt.Fprintln(log)
	return nil
}
