package ops

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/tiling"
)

// tunable is options that may have a Tuning.
type tunable interface{ tuning() *tilego.Tuning }

func (o MatMulOptions) tuning() *tilego.Tuning    { return o.Tuning }
func (o AttentionOptions) tuning() *tilego.Tuning { return o.Tuning }
func (o ConvOptions) tuning() *tilego.Tuning      { return o.Tuning }

// mostRivals is how many of the cost model's cheapest plans are timed.
const mostRivals = 8

// rivals is the ways to do an operation, of which the first is the cost model's. Only a call with a Tuning has others.
type rivals struct {
	recipes []recipe

	problem string
	configs []tilego.Config
	trials  []recipe // which write to scratch memory in place of the outputs
}

// addAll plans an operation with each of the cheapest plans that differ.
func (r *rivals) addAll(plan func(rank int, trial bool) *call) error {
	for rank := range mostRivals {
		c, trial := plan(rank, false), plan(rank, true)
		switch {
		case c.err != nil:
			return c.err
		case trial.err != nil:
			return trial.err
		case !slices.ContainsFunc(r.configs, func(old tilego.Config) bool { return maps.Equal(old, c.config) }):
			r.recipes, r.trials, r.configs = append(r.recipes, c.recipe), append(r.trials, trial.recipe), append(r.configs, c.config)
		}
	}
	return nil
}

// choose returns the recipe that a Tuning has found to be the fastest, or finds to be now.
func (r *rivals) choose(t *tilego.Tuning, s *tilego.Stream, slots []slot) (recipe, error) {
	if t == nil {
		return r.recipes[0], nil
	}
	i, err := t.Choose(context.Background(), s, r.problem, r.configs, func(s *tilego.Stream, i int) error { return r.trials[i].follow(s, slots) })
	return r.recipes[i], err
}

// note names the call's recipe after the first plan that has a tile.
func (c *call) note(p tiling.Plan) {
	if c.config == nil && p.BM > 0 {
		c.config = tilego.Config{"bm": p.BM, "bn": p.BN, "bk": p.BK, "warps": p.Warps, "cores": p.Cores, "ways": p.Ways, "parts": p.Parts}
		maps.DeleteFunc(c.config, func(_ string, value int) bool { return value == 0 })
	}
}

// standIn is scratch memory that a trial writes in place of an output, whose bytes lie shift further on there.
type standIn struct {
	buffer *device.Buffer
	shift  int
}

// spare keeps a trial from changing an output.
func (c *call) spare(out array) {
	if c.standIns == nil || out.len() == 0 {
		return
	}
	first, last := compile.Extent(convert[int64](out.shape), convert[int64](out.strides))
	start := out.offset + int(first)*out.bytes()
	skew := (int(out.buffer.Address()) + start) % device.Alignment
	c.standIns[out.name] = standIn{c.temporary(i8, skew+int(last-first+1)*out.bytes()).buffer, skew - start}
}

// problemOf returns what a tuning file calls an operation: its name, its tensors' layouts, and its other settings but for floats.
func problemOf(op string, args list, options any) string {
	words := append([]string{"ops." + op}, wordsOf("", reflect.ValueOf(args))...)
	return strings.Join(append(words, wordsOf("", reflect.ValueOf(options))...), " ")
}

func wordsOf(prefix string, v reflect.Value) (words []string) {
	switch view := viewOf(v); {
	case !v.IsValid() || v.IsZero():
	case view.Buffer != nil:
		return []string{prefix + view.Layout()}
	case v.Kind() == reflect.Interface:
		return wordsOf(prefix, v.Elem())
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			words = append(words, wordsOf(v.Type().Field(i).Name+":", v.Field(i))...)
		}
	case v.Type() == reflect.TypeFor[list]():
		for i := range v.Len() {
			words = append(words, wordsOf(prefix, v.Index(i))...)
		}
	case v.Kind() == reflect.Bool || v.Kind() == reflect.Int || v.Kind() == reflect.Slice:
		return []string{prefix + strings.ReplaceAll(fmt.Sprint(v), " ", ",")}
	}
	return words
}
