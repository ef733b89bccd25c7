// Search finds the lines of a file that are nearest in meaning to a question, with a BERT-like model of sentence embeddings.
//
//	hf download Xenova/all-MiniLM-L6-v2 onnx/model.onnx vocab.txt --local-dir ~/minilm
//	go run -C examples/search . -model ~/minilm -lines ../../README.md "Which hardware has it run on?"
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx"
)

func main() {
	log.SetFlags(0)
	folder := flag.String("model", "", "the folder that has onnx/model.onnx and vocab.txt")
	file := flag.String("lines", "", "the text file to search")
	device := flag.String("device", "", "the device (default: the best GPU, else cpu)")
	top := flag.Uint("top", 5, "how many lines to show")
	flag.Parse()
	if *folder == "" || *file == "" || flag.NArg() == 0 {
		log.Fatal("usage: search -model FOLDER -lines FILE QUESTION")
	}
	dev := must(tilego.Open(*device))
	defer dev.Close()
	e := must(newEmbedder(dev, os.DirFS(*folder)))
	matches := must(e.search(context.Background(), strings.Join(flag.Args(), " "), string(must(os.ReadFile(*file)))))
	for _, m := range matches[:min(*top, uint(len(matches)))] {
		fmt.Printf("%.3f  %d: %s\n", m.score, m.line, m.text)
	}
}

func must[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}

type embedder struct {
	model *graph.Model
	vocabulary
}

// newEmbedder compiles the model together with what follows it: the mean over each text's tokens, scaled to length 1.
func newEmbedder(dev *tilego.Device, folder fs.FS) (*embedder, error) {
	words, err := readVocabulary(folder)
	if err != nil {
		return nil, err
	}
	file, err := onnx.Load(folder, "onnx/model.onnx")
	if err != nil {
		return nil, err
	}
	g := graph.New()
	ids := g.Input("ids", graph.Int64, graph.Any, graph.Any)
	mask := ids.NotEqual(words.pad)
	known := map[string]graph.Value{"input_ids": ids, "attention_mask": mask.Convert(graph.Int64), "token_type_ids": ids.Mul(0)}
	var inputs []graph.Value
	for _, port := range file.Inputs() {
		x, ok := known[port.Name]
		if !ok {
			return nil, fmt.Errorf("the model takes %v, as no BERT does", port)
		}
		inputs = append(inputs, x)
	}
	sums := mask.ExpandDims(2).Where(file.Apply(g, inputs...)[0], 0).Sum(1)
	model, err := g.Compile(dev, sums.Div(sums.Mul(sums).Sum(2).Sqrt()))
	return &embedder{model, words}, err
}

// embed returns a vector for each text.
func (e *embedder) embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	for batch := range slices.Chunk(texts, 32) {
		rows, length := make([][]int64, len(batch)), 0
		for i, text := range batch {
			rows[i] = e.tokens(text)
			length = max(length, len(rows[i]))
		}
		ids := slices.Repeat([]int64{e.pad}, len(rows)*length)
		for i, row := range rows {
			copy(ids[i*length:], row)
		}
		out, err := e.model.Run(ctx, graph.FromSlice(ids, len(rows), length))
		if err != nil {
			return nil, err
		}
		all, err := graph.ToSlice[float32](ctx, out[0])
		if err != nil {
			return nil, err
		}
		vectors = slices.AppendSeq(vectors, slices.Chunk(all, len(all)/len(rows)))
	}
	return vectors, nil
}

type match struct {
	line  int
	text  string
	score float32 // the cosine
}

// search returns the lines of a document that are not blank, nearest first.
func (e *embedder) search(ctx context.Context, question, document string) (matches []match, err error) {
	texts := []string{question}
	for i, line := range strings.Split(document, "\n") {
		line = strings.TrimSpace(line)
		if line != "" {
			texts, matches = append(texts, line), append(matches, match{line: i + 1, text: line})
		}
	}
	vectors, err := e.embed(ctx, texts)
	if err != nil {
		return nil, err
	}
	for i := range matches {
		for k, x := range vectors[1+i] {
			matches[i].score += x * vectors[0][k]
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches, nil
}
