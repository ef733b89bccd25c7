package main

import (
	"encoding/xml"
	"strings"
	"testing"
)

func TestTable(t *testing.T) {
	var all figures
	for _, text := range []string{
		`{"device": "a <CPU>", "launch_us": 0.1, "workloads": {
			"a": {"ms": 1, "rate": 100, "unit": "GB/s", "compile_ms": 3}, "b": {"ms": 2, "rate": 5, "unit": "GB/s", "compile_ms": 4}}}`,
		`{"torch": "2", "workloads": {"b": {"eager_ms": 1, "compiled_ms": 4}, "a": {"eager_ms": 10, "compiled_ms": 7}}}`,
		`{"torch": "2", "workloads": {"b": {"eager_ms": 1, "compiled_ms": 4}, "a": {"eager_ms": 10, "compiled_ms": 9}}}`,
		`{"workloads": {"a": {"gonum_ms": 200}}}`,
	} {
		if err := all.add([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	c, err := all.compare()
	if err != nil {
		t.Fatal(err)
	}
	want := "| Workload | Unit | tilego | PyTorch | torch.compile | gonum | × the faster PyTorch | Compile, ms |\n" +
		"| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |\n" +
		"| `b` | GB/s | 5.00 | 10.0 | 2.50 | – | 0.50 | 4.00 |\n" +
		"| `a` | GB/s | 100 | 10.0 | 12.5 | 0.500 | 8.00 | 3.00 |\n" +
		"| **Geometric mean of 2** |  |  |  |  |  | **2.00** |  |\n" +
		"\nOn a <CPU>. A launch takes 0.100 µs.\n"
	if got := c.markdown(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if err := xml.Unmarshal([]byte(c.svg()), new(struct{})); err != nil {
		t.Error(err)
	}
}

func TestWildLaunches(t *testing.T) {
	all, err := readLaunches([]byte(`{"case": "a", "kernel": "<k>", "dots": 1, "triton_us": 40, "tilego_us": 10}
		{"case": "a", "kernel": "refused", "error": "no"}
		{"case": "b", "kernel": "short", "triton_us": 2, "tilego_us": 4}`))
	if err != nil {
		t.Fatal(err)
	}
	want := "| all | 2 | 1.41 | 0.50 | 1 |\n| with a dot | 1 | 4.00 | 4.00 | 0 |\n| that take Triton 10 µs or more | 1 | 4.00 | 4.00 | 0 |\n"
	if got := all.markdown(); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if err := xml.Unmarshal([]byte(all.svg()), new(struct{})); err != nil {
		t.Error(err)
	}
}
