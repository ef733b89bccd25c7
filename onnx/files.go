package onnx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/onnx/internal/proto"
)

// folder reads a model and its files of weights, each of them once.
type folder struct {
	fsys  fs.FS
	dir   string
	files map[string]*io.SectionReader
	used  int64 // bytes of memory
}

// model leaves the large weights in the model's file where they are, like those in other files.
func (f *folder) model(name string) ([]byte, error) {
	file, err := f.open(name, math.MaxInt32) // protobuf's limit
	if err != nil {
		return nil, err
	}
	const pointer = "version https://git-lfs"
	if head, _ := io.ReadAll(io.NewSectionReader(file, 0, int64(len(pointer)))); string(head) == pointer {
		return nil, errors.New("it is only a pointer of Git LFS; fetch the model with git lfs pull")
	}
	f.files = map[string]*io.SectionReader{path.Base(name): file}
	return proto.Outline(file, path.Base(name))
}

// reserve refuses memory that the machine lacks, since Go does not survive an allocation that fails.
func (f *folder) reserve(size int64) error {
	if size > 1<<24 && size > backend.MemoryLimit()-f.used {
		return fmt.Errorf("%d more bytes do not fit in this machine's memory", size)
	}
	f.used += size
	return nil
}

func (f *folder) read(name string, limit int64) ([]byte, error) {
	info, err := fs.Stat(f.fsys, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a plain file")
	case info.Size() > limit:
		return nil, fmt.Errorf("it has %d bytes, and can have at most %d; larger weights go in files of their own", info.Size(), limit)
	}
	if err := f.reserve(info.Size()); err != nil {
		return nil, err
	}
	file, err := f.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// weights returns the file at a place that the model names.
func (f *folder) weights(location string) (*io.SectionReader, error) {
	location = path.Clean(location)
	if data, ok := f.files[location]; ok {
		return data, nil
	}
	if !fs.ValidPath(location) || strings.ContainsAny(location, `\:`) {
		return nil, errors.New("it is outside the model's folder")
	}
	for part := location; part != "."; part = path.Dir(part) {
		info, err := fs.Lstat(f.fsys, path.Join(f.dir, part))
		if err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, errors.New("it is reached by a link, which may lead outside the model's folder; put the file itself there")
		}
	}
	data, err := f.open(path.Join(f.dir, location), math.MaxInt)
	if err != nil {
		return nil, err
	}
	f.files[location] = data
	return data, nil
}

// open leaves a file on disk open, until nothing needs it, and reads any other whole.
func (f *folder) open(name string, limit int64) (*io.SectionReader, error) {
	if info, err := fs.Stat(f.fsys, name); err == nil && info.Mode().IsRegular() && info.Size() > keptOpen && info.Size() <= limit {
		file, err := f.fsys.Open(name)
		if err != nil {
			return nil, err
		}
		if onDisk, ok := file.(*os.File); ok {
			return io.NewSectionReader(unchanged{onDisk, info}, 0, info.Size()), f.reserve(info.Size())
		}
		defer file.Close()
	}
	data, err := f.read(name, limit)
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), err
}

// keptOpen is the size over which weights are read as they are packed, and so are not in memory twice.
const keptOpen = 1 << 20

// unchanged is a file that cannot be read once it has been written to.
type unchanged struct {
	file *os.File
	was  fs.FileInfo
}

func (u unchanged) ReadAt(p []byte, offset int64) (int, error) {
	n, err := u.file.ReadAt(p, offset)
	if now, err := u.file.Stat(); err != nil || now.Size() != u.was.Size() || !now.ModTime().Equal(u.was.ModTime()) {
		return 0, cmp.Or(err, fmt.Errorf("%s has changed since the model was loaded", u.was.Name()))
	}
	return n, err
}

// tensor returns a tensor's elements, from whichever file they are in.
func (f *folder) tensor(t *proto.Tensor) (*graph.Tensor, error) {
	if t.External == nil {
		return t.Decode()
	}
	size, err := t.Bytes()
	if err != nil {
		return nil, err
	}
	place := map[string]int{"offset": 0, "length": size}
	for key := range place {
		if text, ok := t.External[key]; ok {
			place[key], err = strconv.Atoi(text)
			if err != nil || place[key] < 0 {
				return nil, fmt.Errorf("%q is no %s", text, key)
			}
		}
	}
	location, offset, length := t.External["location"], place["offset"], place["length"]
	data, err := f.weights(location)
	if err == nil && (int64(offset) > data.Size() || int64(length) > data.Size()-int64(offset)) {
		err = fmt.Errorf("it ends before the %d bytes at %d", length, offset)
	}
	if err == nil && t.Type.IsPacked() {
		err = f.reserve(4 * int64(length))
	}
	if err != nil {
		return nil, fmt.Errorf("file %q: %w", location, err)
	}
	if elem := t.Type.Elem(); elem != 0 && !t.Type.IsPacked() && length == size {
		tensor := graph.FromReader(elem, data, int64(offset), t.Shape...)
		return tensor, tensor.Err()
	}
	t.Raw = make([]byte, length)
	if n, err := data.ReadAt(t.Raw, int64(offset)); n < length {
		return nil, fmt.Errorf("file %q: %w", location, err)
	}
	return t.Decode()
}
