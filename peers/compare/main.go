// Compare joins the figures of `tilego bench --json` with the peers' into a Markdown table and a chart.
//
//	go run -C peers ./compare [-chart FILE.svg] FILE.json...
//	go run -C peers ./compare [-chart FILE.svg] FILE.jsonl
//
// Where several files have the same figure, as after alternating runs, it takes their median. The second form
// does the same for the rows of wild.py.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	chart := flag.String("chart", "", "also draw the speeds as an SVG `file`")
	flag.Parse()
	var (
		result interface {
			markdown() string
			svg() string
		}
		err error
	)
	switch {
	case flag.NArg() == 1 && filepath.Ext(flag.Arg(0)) == ".jsonl":
		result, err = readLaunches(read(flag.Arg(0)))
	case flag.NArg() >= 2:
		result, err = compareFiles(flag.Args())
	default:
		log.Print("usage: compare [-chart FILE.svg] OURS.json PEERS.json... | WILD.jsonl")
		os.Exit(2)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.markdown())
	if *chart != "" {
		if err := os.WriteFile(*chart, []byte(result.svg()), 0o666); err != nil {
			log.Fatal(err)
		}
	}
}

func compareFiles(paths []string) (comparison, error) {
	var all figures
	for _, path := range paths {
		if err := all.add(read(path)); err != nil {
			return comparison{}, fmt.Errorf("%s: %w", path, err)
		}
	}
	return all.compare()
}

func read(path string) []byte {
	text, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	return text
}
