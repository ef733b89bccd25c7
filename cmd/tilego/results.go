package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/npy"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/tensorfile"
)

// save is what one --save asks for.
type save struct {
	place
	elem  front.Elem
	shape []int
	read  func() ([]byte, error)
}

// parseSave checks where a flag puts an array.
func parseSave(flag, name, file string, elem front.Elem, earlier []save) (save, error) {
	p, ok := parsePlace(file)
	if !ok {
		return save{}, usagef("--save %s: want an array's name, and %s", flag, placeUsage)
	}
	if _, known := npy.Descr(elem); p.isNumPy && !known {
		return save{}, usagef("--save %s: NumPy has no type %s; save to a .safetensors file", flag, compile.ElemName(elem))
	}
	if p.keyed {
		p.key = cmp.Or(p.key, name)
	}
	if slices.ContainsFunc(earlier, func(s save) bool { return s.key == p.key && filepath.Clean(s.path) == filepath.Clean(p.path) }) {
		return save{}, usagef("--save %s: another array is saved there too", flag)
	}
	return save{place: p, elem: elem}, nil
}

func parseSaves(flags []string, k front.Kernel, v values, args []device.Arg) (saves []save, err error) {
	for _, flag := range flags {
		name, file, _ := strings.Cut(flag, "=")
		i := slices.Index(paramNames(k), name)
		if i < 0 || args[i].Buffer == nil {
			return nil, usagef("--save %s: want an array's name, and %s", flag, placeUsage)
		}
		s, err := parseSave(flag, name, file, args[i].Elem, saves)
		if err != nil {
			return nil, err
		}
		shape, fromFile := v.shapes[name]
		if !fromFile {
			shape = convertInts[int](args[i].Sizes)
		}
		s.shape, s.read = shape, func() ([]byte, error) { return download(args[i].View) }
		saves = append(saves, s)
	}
	return saves, nil
}

// saveAll writes each file once, with all its arrays.
func saveAll(ctx context.Context, saves []save) error {
	var paths []string
	arrays := map[string][]tensorfile.Array{}
	for _, s := range saves {
		data, err := s.read()
		if err != nil {
			return err
		}
		if arrays[s.path] == nil {
			paths = append(paths, s.path)
		}
		arrays[s.path] = append(arrays[s.path], arrayOf(s.key, s.elem, data, s.shape))
	}
	for _, path := range paths {
		if err := tensorfile.Save(ctx, path, arrays[path]...); err != nil {
			return err
		}
	}
	return nil
}

// watchChanges returns a function that shows the arrays which have changed since.
func watchChanges(out io.Writer, k front.Kernel, args []device.Arg) (func() error, error) {
	before, err := downloadAll(args)
	return func() error {
		after, err := downloadAll(args)
		for i := 0; i < len(args) && err == nil; i++ {
			if !bytes.Equal(before[i], after[i]) {
				_, err = fmt.Fprintf(out, "%s = %s\n", k.Params()[i].Name, summary(args[i].View, after[i]))
			}
		}
		return err
	}, err
}

func downloadAll(args []device.Arg) (all [][]byte, err error) {
	all = make([][]byte, len(args))
	for i := 0; i < len(args) && err == nil; i++ {
		if args[i].Buffer != nil {
			all[i], err = download(args[i].View)
		}
	}
	return all, err
}

// summary shows an array's first elements.
func summary(v device.View, data []byte) string {
	const most = 16
	words := []string{compile.ElemName(v.Elem) + fmt.Sprint(v.Sizes)}
	for element := range slices.Chunk(data, v.Elem.Kind.Bytes()) {
		if len(words) > most {
			words = append(words, "…")
			break
		}
		var word [8]byte
		copy(word[:], element)
		words = append(words, fmt.Sprint(number(v.Elem, binary.LittleEndian.Uint64(word[:]))))
	}
	return strings.Join(words, " ")
}

func number(elem front.Elem, bits uint64) any {
	switch {
	case elem.Kind == ir.I1:
		return bits != 0
	case elem.Kind == ir.F64:
		return compile.Number(elem, bits)
	case elem.Kind.IsFloat():
		return float32(compile.Number(elem, bits))
	case elem.Unsigned:
		return bits
	}
	return elem.Kind.Signed(bits)
}
