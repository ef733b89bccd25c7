package gosrc

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Check finds the mistakes in shapes that kernels have whatever they are launched with, and returns them as [*Errors].
//
// It builds each kernel for each setting of its flags, with made-up types and sizes. The sizes differ from each other,
// so that mixing two up shows. A mistake is reported only if every choice has it; choices that a tl.StaticAssert refuses
// do not count, and if those are all, equal sizes are tried. Kernels from other front ends, and those that other kernels
// call, are skipped.
func Check(kernels []front.Kernel) error {
	var mistakes []*diag.Error
	sources := map[string][]byte{}
	for _, k := range kernels {
		if k, ok := k.(*kernel); ok && !k.called {
			maps.Copy(sources, k.Sources)
			for _, flags := range settings(k.constants(true)) {
				found, built := k.check(flags, differentSizes)
				if !built {
					found, _ = k.check(flags, equalSizes)
				}
				mistakes = append(mistakes, found...)
			}
		}
	}
	return load.NewErrors(mistakes, sources)
}

// constants returns the names of the kernel's flags, or of its other compile-time parameters.
func (k *kernel) constants(flags bool) (names []string) {
	for _, param := range k.params {
		if param.Class == front.Const && (param.Elem.Kind.Bits() == 1) == flags {
			names = append(names, param.Name)
		}
	}
	return names
}

// settings returns every combination of a few flags. Beyond those, flags repeat the earlier ones.
func settings(flags []string) []map[string]int32 {
	const independent = 5
	all := make([]map[string]int32, 1<<min(len(flags), independent))
	for bits := range all {
		all[bits] = map[string]int32{}
		for i, name := range flags {
			all[bits][name] = int32(bits >> (i % independent) & 1)
		}
	}
	return all
}

// check returns the mistakes that all trials with the given flags have in common, and whether the kernel accepted any.
func (k *kernel) check(flags map[string]int32, sizes func(n int) [][]int32) (common []*diag.Error, built bool) {
	for binding := range k.trials(flags, sizes) {
		c := k.compile(binding)
		switch {
		case c.Refused > 0:
			continue
		case !built:
			common, built = c.Errors, true
			k.noteBinding(common, binding)
		default:
			common = slices.DeleteFunc(common, func(old *diag.Error) bool {
				return !slices.ContainsFunc(c.Errors, func(err *diag.Error) bool { return err.Pos == old.Pos })
			})
		}
		if len(common) == 0 || c.Stopped == sym.GivenUp {
			break
		}
	}
	return common, built
}

func (k *kernel) trials(flags map[string]int32, sizes func(n int) [][]int32) func(func(front.Binding) bool) {
	names := k.constants(false)
	return func(try func(front.Binding) bool) {
		for _, types := range k.typeChoices() {
			for _, choice := range sizes(len(names)) {
				consts := maps.Clone(flags)
				for i, name := range names {
					consts[name] = choice[i]
				}
				if !try(front.Binding{Types: types, Consts: consts}) {
					return
				}
			}
		}
	}
}

// differentSizes returns choices of n sizes, in one order and then in the other.
func differentSizes(n int) (choices [][]int32) {
	sizes := []int32{64, 32, 16, 128, 8, 256, 4, 2, 1, 3}
	for trial := range max(min(n, 2)*len(sizes), 1) {
		choice := make([]int32, n)
		for i := range choice {
			choice[i] = sizes[(trial+i)%len(sizes)]
		}
		if trial >= len(sizes) {
			slices.Reverse(choice)
		}
		choices = append(choices, choice)
	}
	return choices
}

// equalSizes returns choices for a kernel that wants its n sizes the same, or its only size large.
func equalSizes(n int) (choices [][]int32) {
	sizes := []int32{64, 32, 16, 8}
	if n == 1 { // several large sizes could make a tile too large, which is no mistake of the kernel's
		sizes = []int32{96, 512, 768, 1024, 2048, 4096}
	}
	for _, size := range sizes {
		choices = append(choices, slices.Repeat([]int32{size}, n))
	}
	return choices
}

// typeChoices gives the type parameters each element type in turn, or the next one that they allow.
func (k *kernel) typeChoices() (choices []map[string]typed.Elem) {
	for first := range load.Elems {
		choice := map[string]typed.Elem{}
		for param := range k.fn.Signature.TypeParams().TypeParams() {
			for _, elem := range slices.Concat(load.Elems[first:], load.Elems[:first]) {
				if k.Allows(param, elem.Elem) {
					choice[param.Obj().Name()] = elem.Elem
					break
				}
			}
		}
		if !slices.ContainsFunc(choices, func(old map[string]typed.Elem) bool { return maps.Equal(old, choice) }) {
			choices = append(choices, choice)
		}
	}
	return choices
}

// noteBinding says where the numbers in messages come from.
func (k *kernel) noteBinding(mistakes []*diag.Error, binding front.Binding) {
	var values []string
	for _, name := range k.constants(false) {
		values = append(values, fmt.Sprintf("%s = %d", name, binding.Consts[name]))
	}
	for _, name := range k.constants(true) {
		values = append(values, fmt.Sprintf("%s = %t", name, binding.Consts[name] != 0))
	}
	for _, err := range mistakes {
		if len(values) > 0 {
			diag.Advise(err, "checked with %s", strings.Join(values, ", "))
		}
	}
}
