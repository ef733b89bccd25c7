// Package launch reads, writes and judges launch files.
//
// A launch file is a zip of one launch of a Triton kernel: its IR, its arguments, and its buffers before and after.
// docs/triton-ir.md gives the format. Since the recorded results come from another compiler, the files are an
// oracle for every back end; they are also how a Triton kernel travels to a Go program, and how a bug is reported.
//
// Read checks all that needs no kernel, so others can trust a File. Package source parses its kernel, and package replay runs it.
package launch

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/format/safetensors"
)

// Format is the version of the format.
const Format = 1

// Limits on the unpacked size of the members, in bytes.
const (
	MaxHeader  = 1 << 20
	maxIR      = 64 << 20
	MaxBuffers = 2 << 30 // before the launch, and again after it
)

const (
	headerMember = "launch.json"
	kernelMember = "kernel.ttir"
	sourceMember = "source.ttir"
	beforeMember = "before.safetensors"
	afterMember  = "after.safetensors"
)

// File is a launch file.
type File struct {
	Name string // for messages
	Header

	IR, SourceIR  []byte // after Triton's passes and before them; the second may be nil
	Before, After []safetensors.Tensor
}

// Header is the content of launch.json.
type Header struct {
	Format    int      `json:"format"`
	Kernel    string   `json:"kernel"`
	Grid      []int    `json:"grid"`
	Warps     int      `json:"num_warps"`
	Stages    int      `json:"num_stages"`
	Fusion    bool     `json:"fp_fusion"`
	Tolerance *float64 `json:"tolerance"`
	Args      []Arg    `json:"args"`
}

// Open reads the launch file at path.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return read(path, file, info.Size())
}

// Read reads a launch file from memory.
func Read(name string, data []byte) (*File, error) {
	return read(name, bytes.NewReader(data), int64(len(data)))
}

func read(name string, r io.ReaderAt, size int64) (*File, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("%s: not a launch file, or one that is cut short: %w", name, err)
	}
	f := &File{Name: name}
	members := []struct {
		name  string
		limit uint64
		set   func([]byte) error
	}{
		{headerMember, MaxHeader, f.setHeader},
		{kernelMember, maxIR, func(data []byte) error { f.IR = data; return nil }},
		{sourceMember, maxIR, func(data []byte) error { f.SourceIR = data; return nil }},
		{beforeMember, MaxBuffers, func(data []byte) (err error) { f.Before, err = safetensors.Read(data); return err }},
		{afterMember, MaxBuffers, func(data []byte) (err error) { f.After, err = safetensors.Read(data); return err }},
	}
	for _, member := range members {
		data, err := unpack(archive, member.name, member.limit)
		if errors.Is(err, errMissing) && member.name == sourceMember {
			continue
		}
		if err == nil {
			err = member.set(data)
		}
		if err != nil {
			return nil, f.blame(member.name, err)
		}
	}
	if err := f.Check(); err != nil {
		return nil, err
	}
	return f, nil
}

// blame puts the member's name before an error that has no position.
func (f *File) blame(member string, err error) error {
	if _, placed := errors.AsType[*diag.Error](err); placed {
		return err
	}
	return fmt.Errorf("%s: %w", path.Join(f.Name, member), err)
}

var errMissing = errors.New("the launch file lacks this member")

// unpack finds a member in any folder, since unpacking a file and packing it again tends to add one.
func unpack(archive *zip.Reader, name string, limit uint64) ([]byte, error) {
	var member *zip.File
	for _, candidate := range archive.File {
		if path.Base(strings.ReplaceAll(candidate.Name, `\`, "/")) != name {
			continue
		}
		if member != nil {
			return nil, errors.New("the launch file has two members of this name")
		}
		member = candidate
	}
	switch {
	case member == nil:
		return nil, errMissing
	case member.UncompressedSize64 > limit:
		return nil, fmt.Errorf("unpacks to %d bytes, and the limit is %d", member.UncompressedSize64, limit)
	}
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r) // package zip stops at the declared size
}

func (f *File) setHeader(text []byte) error {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	f.Fusion = true
	err := json.Unmarshal(text, &f.Header)
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, err = mistyped.Offset, fmt.Errorf("the field %q cannot be this %s", mistyped.Field, mistyped.Value)
	} else {
		return err
	}
	read := text[:max(offset-1, 0)]
	line, col := 1+bytes.Count(read, []byte("\n")), len(read)-bytes.LastIndexByte(read, '\n')
	return diag.Errorf(diag.Pos{File: path.Join(f.Name, headerMember), Line: int32(line), Col: int32(col)}, "%v", err)
}

// Check reports whether the members agree with the format and with one another.
func (f *File) Check() error {
	if err := f.checkHeader(); err != nil {
		return f.blame(headerMember, err)
	}
	for _, after := range f.After {
		if before := safetensors.Find(f.Before, after.Name); before == nil || before.Elem != after.Elem || len(before.Data) != len(after.Data) {
			return f.blame(afterMember, fmt.Errorf("%s has no buffer %q of the same type and size", beforeMember, after.Name))
		}
	}
	return nil
}

func (f *File) checkHeader() error {
	switch {
	case f.Format != Format:
		return fmt.Errorf("the format is %d, and this version of tilego reads format %d", f.Format, Format)
	case len(f.Grid) < 1 || len(f.Grid) > 3 || slices.Min(f.Grid) < 0:
		return fmt.Errorf("the grid is %v, want one to three sizes, none negative", f.Grid)
	case f.Tolerance != nil && !(*f.Tolerance >= 0):
		return fmt.Errorf("the tolerance is %v, want null or a number that is not negative", *f.Tolerance)
	}
	for i, arg := range f.Args {
		if err := arg.check(f.Before); err != nil {
			return fmt.Errorf("argument %d, %q: %w", i+1, arg.Name, err)
		}
	}
	return nil
}

// Write writes the file. The same File gives the same bytes.
func (f *File) Write(w io.Writer) error {
	if err := f.Check(); err != nil {
		return err
	}
	header, err := json.MarshalIndent(f.Header, "", " ")
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	text := func(name string, data []byte) error {
		if data == nil {
			return nil
		}
		member, err := archive.Create(name)
		if err == nil {
			_, err = member.Write(data)
		}
		return err
	}
	buffers := func(name string, tensors []safetensors.Tensor) error {
		member, err := archive.Create(name)
		if err != nil {
			return err
		}
		return safetensors.Write(member, tensors)
	}
	return errors.Join(text(headerMember, header), text(kernelMember, f.IR), text(sourceMember, f.SourceIR),
		buffers(beforeMember, f.Before), buffers(afterMember, f.After), archive.Close())
}

// Text returns the IR after Triton's passes or, if unoptimised is set, before them, and the name that messages give it.
func (f *File) Text(unoptimised bool) (name string, text []byte, err error) {
	member, text := kernelMember, f.IR
	if unoptimised {
		member, text = sourceMember, f.SourceIR
	}
	if text == nil {
		return "", nil, f.blame(member, errMissing)
	}
	return path.Join(f.Name, member), text, nil
}
