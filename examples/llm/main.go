// Llm continues a text with a Llama-family model from a folder of Hugging Face files. All arithmetic is in kernels.go.
//
//	go run -C examples/llm . -model FOLDER -chat "Why is the sky blue?"
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/tilego/tilego"
)

type options struct {
	folder, device, prompt string
	count                  int // or 0, for what the model's folder says
	chat, endless          bool
	temperatureGiven       bool
	sampling
}

func main() {
	var o options
	flag.StringVar(&o.folder, "model", "", "the `folder` with config.json, tokenizer.json and the safetensors files")
	flag.StringVar(&o.device, "device", "", "the `device` (default: the best GPU, else cpu)")
	flag.IntVar(&o.count, "n", 0, "the most tokens to generate (default: what generation_config.json says, or 256)")
	flag.BoolVar(&o.chat, "chat", false, "put the prompt to an instruction-tuned model as a question")
	flag.BoolVar(&o.endless, "endless", false, "go on after the model ends its text")
	flag.Float64Var(&o.temperature, "temperature", 0, "sample at this temperature; 0 always takes the likeliest token")
	flag.Float64Var(&o.minP, "min-p", 0.05, "sample only tokens this likely, relative to the likeliest")
	flag.Uint64Var(&o.seed, "seed", 1, "the seed for sampling")
	flag.Parse()
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	o.temperatureGiven = given["temperature"]
	o.prompt = strings.Join(flag.Args(), " ")
	if o.folder == "" || o.prompt == "" || given["n"] && o.count < 1 || !(o.temperature >= 0 && o.minP >= 0 && o.minP <= 1) {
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

func run(ctx context.Context, o options, out, log io.Writer) error {
	began := time.Now()
	c, err := readConfig(o.folder)
	if err != nil {
		return err
	}
	g, err := readGeneration(o.folder)
	if err != nil {
		return err
	}
	words, err := readTokenizer(o.folder)
	if err != nil {
		return err
	}
	encode := words.encode
	if o.chat {
		encode = words.encodeChat
	}
	prompt, err := encode(o.prompt)
	if err != nil {
		return err
	}
	if err := g.complete(&o, len(prompt)); err != nil {
		return err
	}
	dev, err := tilego.Open(o.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	m, err := loadModel(ctx, dev, o.folder, c)
	if err != nil {
		return err
	}
	t, err := m.newText(prompt, o.count, o.sampling)
	if err != nil {
		return err
	}
	defer t.Close()

	loaded := time.Now()
	var times []time.Time
	for token := range t.generate(ctx) {
		times = append(times, time.Now())
		if !o.endless && slices.Contains(g.End, token) {
			break
		}
		if _, err := io.WriteString(out, words.decode(token)); err != nil {
			return err
		}
	}
	if len(times) == 0 {
		return t.err
	}
	fmt.Fprintln(out)
	fmt.Fprintf(log, "%s: loaded in %.2f s; a prompt of %d tokens in %.3f s",
		dev.Info().Name, loaded.Sub(began).Seconds(), t.prompt, times[0].Sub(loaded).Seconds())
	if rest := times[1:]; len(rest) > 1 { // the second token waits for the compiler
		fmt.Fprintf(log, "; %d tokens at %.1f a second", len(times), float64(len(rest)-1)/rest[len(rest)-1].Sub(rest[0]).Seconds())
	}
	fmt.Fprintln(log)
	return t.err
}
