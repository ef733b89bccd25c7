// Compare joins the figures of `tilego bench --json` with the peers' into a Markdown table and a chart.
//
//	go run -C peers ./compare [-chart FILE.svg] FILE.json...
//
// Where several files have the same figure, as after alternating runs, it takes their median.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	chart := flag.String("chart", "", "also draw the speeds as an SVG `file`")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Print("usage: compare [-chart FILE.svg] OURS.json PEERS.json...")
		os.Exit(2)
	}
	var all figures
	for _, path := range flag.Args() {
		text, err := os.ReadFile(path)
		if err == nil {
			err = all.add(text)
		}
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
	c, err := all.compare()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(c.markdown())
	if *chart != "" {
		if err := os.WriteFile(*chart, []byte(c.svg()), 0o666); err != nil {
			log.Fatal(err)
		}
	}
}
