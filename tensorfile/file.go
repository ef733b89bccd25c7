package tensorfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/format/atomicfile"
)

// format is one kind of file.
type format struct {
	suffix string
	open   func(f *File, data *io.SectionReader) error // fills in the names, metadata and find

	// write gives the file at path some arrays. It keeps the rest of old, which is empty for a new file.
	write func(ctx context.Context, w io.Writer, path string, old *io.SectionReader, metadata map[string]string, arrays []Array) error
}

func formatOf(path string) (format, error) {
	for _, f := range []format{
		{".npy", openNPY, writeNPY},
		{".npz", openNPZ, writeNPZ},
		{".safetensors", openSafetensors, writeSafetensors},
		{indexSuffix, openIndex, writeIndex},
	} {
		if strings.HasSuffix(strings.ToLower(path), f.suffix) {
			return f, nil
		}
	}
	return format{}, fmt.Errorf("%s: want a name that ends in .npy, .npz, .safetensors or .index.json", path)
}

// File is a file of arrays that is open for reading. Many goroutines may use it at once.
type File struct {
	path     string
	names    []string
	metadata map[string]string
	find     map[string]func() (Array, error)
	close    func() error
}

// Open opens a file, and reads its list of arrays.
func Open(path string) (*File, error) {
	format, err := formatOf(path)
	if err != nil {
		return nil, err
	}
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, find: map[string]func() (Array, error){}, close: file.Close}
	info, err := file.Stat()
	if err == nil {
		err = format.open(f, io.NewSectionReader(file, 0, info.Size()))
	}
	if err != nil {
		return nil, errors.Join(f.blame(err), f.Close())
	}
	return f, nil
}

// add lists an array. Of two with one name the later counts, as it does for NumPy.
func (f *File) add(name string, find func() (Array, error)) {
	if f.find[name] == nil {
		f.names = append(f.names, name)
	}
	f.find[name] = find
}

func (f *File) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

// Close closes the file. Its arrays can no longer be read.
func (f *File) Close() error { return f.close() }

// Names returns the names of the arrays, in the file's order. That of a .npy file is the file's, without its extension.
func (f *File) Names() []string { return slices.Clone(f.names) }

// Metadata returns the metadata of a safetensors file or an index. A value that is no string is given as JSON.
func (f *File) Metadata() map[string]string { return maps.Clone(f.metadata) }

// ErrNoArray is the cause of an error for a name that a file lacks.
var ErrNoArray = errors.New("no array")

// Array describes the named array. The name may be empty if the file has only one.
func (f *File) Array(name string) (Array, error) {
	if f == nil {
		return Array{}, errors.New("the file is nil")
	}
	if name == "" && len(f.names) == 1 {
		name = f.names[0]
	}
	find := f.find[name]
	if find == nil {
		return Array{}, f.blame(fmt.Errorf("%w %q; the file has %s", ErrNoArray, name, f.someNames()))
	}
	a, err := find()
	return a, f.blame(err)
}

func (f *File) someNames() string {
	const most = 8
	switch {
	case len(f.names) == 0:
		return "none"
	case len(f.names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(f.names[:most], ", "), len(f.names)-most)
	}
	return strings.Join(f.names, ", ")
}

// Save puts arrays in the file at path, each in place of any that has its name, and creates the file if need be. All else
// stays: other arrays of any type, metadata, alignment, compression, permissions and symbolic links.
//
// The file is replaced in one step, so a failure leaves it as it was, and readers see the old one or the new. Writers take
// turns, in any number of processes, and none undoes another's work. Through an index, an array goes to the shard that has
// it, or else to the last, and each file is replaced in a step of its own.
func Save(ctx context.Context, path string, arrays ...Array) error {
	return write(ctx, path, true, nil, arrays)
}

// Create is [Save] for a file that is to hold nothing but the given arrays and metadata. Only safetensors files can have
// metadata. For an index it writes shards of up to 5 GB beside it.
func Create(ctx context.Context, path string, metadata map[string]string, arrays ...Array) error {
	return write(ctx, path, false, metadata, arrays)
}

func write(ctx context.Context, path string, keep bool, metadata map[string]string, arrays []Array) error {
	format, err := formatOf(path)
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, a := range arrays {
		if err := a.check(); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
		if names[a.name] {
			return fmt.Errorf("writing %s: two arrays are called %q", path, a.name)
		}
		names[a.name] = true
	}
	return atomicfile.Update(ctx, path, func(w io.Writer, old *io.SectionReader) error {
		if !keep {
			old = io.NewSectionReader(old, 0, 0)
		}
		return format.write(ctx, w, path, old, metadata, arrays)
	})
}
