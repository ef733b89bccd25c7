// Goops is tilego's side of ops.py. It reads the cases from standard input, runs them on the device that its argument
// names, and prints a line of JSON for each: the time, and samples of the result.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: goops DEVICE < cases.json")
	}
	var cases []problem
	check(json.NewDecoder(os.Stdin).Decode(&cases))
	dev := must(tilego.Open(os.Args[1]))
	if dev.Info().HostMemory {
		runAll[float32](dev, cases)
	} else {
		runAll[tilego.BF16](dev, cases)
	}
	check(dev.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func runAll[T float32 | tilego.BF16](dev *tilego.Device, cases []problem) {
	m := newMemory[T](dev, cases)
	var compiling sync.WaitGroup
	for _, p := range cases {
		compiling.Go(func() { check(must(dev.Capture(m.call(p))).Close()) })
	}
	compiling.Wait()

	flush := flusher(dev)
	for _, p := range cases {
		run := m.call(p)
		if p.Layers > 0 {
			run = must(dev.Capture(run)).Launch
		}
		us := microseconds(dev.Stream(), run, flush) / float64(max(p.Layers, 1))
		check(json.NewEncoder(os.Stdout).Encode(map[string]any{"us": us, "samples": m.samples(p)}))
	}
}

type call = func(*tilego.Stream) error

// flusher returns what empties a GPU's L2 cache, or nil.
func flusher(dev *tilego.Device) call {
	if dev.Info().HostMemory {
		return nil
	}
	large, zero := must(tilego.Zeros[float32](dev, 64_000_000)), must(tilego.Zeros[float32](dev))
	return func(s *tilego.Stream) error { return ops.Copy(s, large, zero) }
}

// rest lets a card's clock recover from the case before, which may have reached its power limit.
const rest = 20 * time.Millisecond

// microseconds returns the median time of a call, measured as ops.py does.
func microseconds(s *tilego.Stream, run, flush call) float64 {
	ctx := context.Background()
	check(run(s))
	var times []time.Duration
	if flush == nil {
		for began := time.Now(); len(times) < 5 || time.Since(began) < 200*time.Millisecond; {
			start := time.Now()
			check(run(s))
			check(s.Wait(ctx))
			times = append(times, time.Since(start))
		}
	} else {
		check(s.Wait(ctx))
		time.Sleep(rest)
		for range 4 { // lets the host get ahead of the card
			check(flush(s))
		}
		events := make([][2]*tilego.Event, 9)
		for i := range events {
			check(flush(s))
			events[i][0] = must(s.Record())
			check(run(s))
			events[i][1] = must(s.Record())
		}
		for _, e := range events {
			times = append(times, must(e[1].Since(ctx, e[0])))
			check(e[0].Close())
			check(e[1].Close())
		}
	}
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1e6
}
