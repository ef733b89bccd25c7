// Server answers HTTP requests with a linear classifier, and is the example of docs/server.md.
//
//	go run ./examples/server
//	curl -d '[[1, 0, 0, 2], [0, 1, 3, 0]]' localhost:8080
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/tilego/tilego"
)

func main() {
	address := flag.String("listen", "localhost:8080", "the `address` to serve")
	flag.Parse()
	log.Fatal(serve(*address))
}

func serve(address string) error {
	dev, err := tilego.Open("")
	if err != nil {
		return err
	}
	defer dev.Close()
	c, err := newClassifier(context.Background(), dev, []float32{1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, -1})
	if err != nil {
		return err
	}
	server := http.Server{Addr: address, Handler: c, ReadTimeout: 10 * time.Second}
	return server.ListenAndServe()
}
