package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
)

const (
	features, classes = 4, 3
	maxRows           = 32 // in one request
	maxRequests       = 8  // on the device at once
	timeout           = 10 * time.Second
)

// classifier is shared by all requests, which only read its weights.
type classifier struct {
	dev     *tilego.Device
	weights *tilego.Tensor[float32] // [features, classes]
	places  chan struct{}           // holds a value for each request that is on the device
}

func newClassifier(ctx context.Context, dev *tilego.Device, weights []float32) (*classifier, error) {
	w, err := tilego.FromSlice(dev, weights, features, classes)
	if err != nil {
		return nil, err
	}
	c := &classifier{dev: dev, weights: w, places: make(chan struct{}, maxRequests)}
	for rows := 1; rows <= maxRows; rows++ { // so that no request waits for the compiler
		if _, err := c.classify(ctx, make([]float32, rows*features)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// classify returns the probability of each class, for each row of features in batch.
func (c *classifier) classify(ctx context.Context, batch []float32) ([]float32, error) {
	select {
	case c.places <- struct{}{}:
		defer func() { <-c.places }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	s, err := c.dev.NewStream()
	if err != nil {
		return nil, err
	}
	defer s.Close() // abandons the work if the client has gone

	rows := len(batch) / features
	x, err := tilego.FromSlice(c.dev, batch, rows, features)
	if err != nil {
		return nil, err
	}
	defer x.Close()
	y, err := tilego.Zeros[float32](c.dev, rows, classes)
	if err != nil {
		return nil, err
	}
	defer y.Close()

	if err := errors.Join(ops.MatMul(s, y, x, c.weights), ops.Softmax(s, y, y)); err != nil {
		return nil, err
	}
	result := make([]float32, y.Len())
	return result, y.Read(ctx, s, result)
}

func (c *classifier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	batch, err := readBatch(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	result, err := c.classify(ctx, batch)
	switch {
	case err == nil:
		writeRows(w, result)
	case ctx.Err() != nil, errors.Is(err, tilego.ErrOutOfMemory):
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	default:
		log.Print(err)
		http.Error(w, "the device failed", http.StatusInternalServerError)
	}
}

// readBatch returns the rows of a request, one after the other.
func readBatch(w http.ResponseWriter, r *http.Request) ([]float32, error) {
	var rows [][]float32
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16)).Decode(&rows); err != nil {
		return nil, err
	}
	if len(rows) == 0 || len(rows) > maxRows || slices.ContainsFunc(rows, func(row []float32) bool { return len(row) != features }) {
		return nil, fmt.Errorf("want 1 to %d rows of %d numbers", maxRows, features)
	}
	return slices.Concat(rows...), nil
}

func writeRows(w http.ResponseWriter, result []float32) {
	text, err := json.Marshal(slices.Collect(slices.Chunk(result, classes)))
	if err != nil { // JSON has no NaN, which is the softmax of a product that overflows
		http.Error(w, "the features are too large", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(text) // fails only if the client has gone
}
