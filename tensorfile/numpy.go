package tensorfile

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/npy"
)

func openNPY(f *File, data *io.SectionReader) error {
	name := strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path))
	a, err := numpyArray(name, data.Size(), func() (io.ReadCloser, error) { return section(data, 0, data.Size()), nil })
	f.add(name, func() (Array, error) { return a, nil })
	return err
}

func section(file io.ReaderAt, offset, size int64) io.ReadCloser {
	return io.NopCloser(io.NewSectionReader(file, offset, size))
}

// numpyArray describes the array of a .npy file of the given size.
func numpyArray(name string, size int64, open func() (io.ReadCloser, error)) (Array, error) {
	r, err := open()
	if err != nil {
		return Array{}, err
	}
	defer r.Close()
	header, start, err := npy.ReadHeader(r)
	if err != nil {
		return Array{}, err
	}
	elem, known := header.Elem()
	a := Array{name: name, shape: header.Shape, size: size - start, elem: elem}
	if known {
		want, err := device.Bytes(elem, a.shape)
		if err != nil {
			return Array{}, err
		}
		if want != a.size {
			return Array{}, fmt.Errorf("has %d bytes of data, but %v takes %d", a.size, a, want)
		}
	} else {
		a.foreign, a.numpy = header.Descr, true
	}
	a.write = stored(a, header.BigEndian(), func() (io.ReadCloser, error) {
		r, err := open()
		if err != nil {
			return nil, err
		}
		if _, err := io.CopyN(io.Discard, r, start); err != nil {
			return nil, errors.Join(a.readError(err), r.Close())
		}
		return r, nil
	})
	if header.ColumnMajor {
		a.write = transposed(a)
	}
	return a, nil
}

// transposed returns the write function for an array whose own gives the elements in column-major order.
func transposed(a Array) func(context.Context, io.Writer) error {
	shape := slices.DeleteFunc(slices.Clone(a.shape), func(size int64) bool { return size == 1 })
	if len(shape) < 2 || a.size == 0 {
		return a.write
	}
	return func(ctx context.Context, w io.Writer) error {
		all := make([]byte, a.size)
		if err := a.write(ctx, &filler{room: all}); err != nil {
			return err
		}
		width := int64(a.elem.Kind.Bytes())
		var piece bytes.Buffer
		var walk func(axis int, offset, stride int64) error
		walk = func(axis int, offset, stride int64) (err error) {
			for i := int64(0); i < shape[axis] && err == nil; i++ {
				if axis < len(shape)-1 {
					err = walk(axis+1, offset+i*stride, stride*shape[axis])
					continue
				}
				piece.Write(all[offset+i*stride:][:width])
				if piece.Len() == pieceBytes {
					_, err = piece.WriteTo(w)
				}
			}
			return err
		}
		if err := walk(0, 0, width); err != nil {
			return err
		}
		_, err := piece.WriteTo(w)
		return err
	}
}

var errNumPyMetadata = errors.New("NumPy's files have no metadata; use a .safetensors file")

func writeNPY(ctx context.Context, w io.Writer, _ string, _ *io.SectionReader, metadata map[string]string, arrays []Array) error {
	switch {
	case len(metadata) > 0:
		return errNumPyMetadata
	case len(arrays) != 1:
		return fmt.Errorf("a .npy file holds one array, not %d; use a .npz or .safetensors file", len(arrays))
	}
	return arrays[0].writeNPY(ctx, w)
}

func (a Array) writeNPY(ctx context.Context, w io.Writer) error {
	descr, ok := npy.Descr(a.elem)
	switch {
	case a.foreign != "":
		return a.errForeign()
	case !ok:
		return fmt.Errorf("NumPy has no type %s; save to a .safetensors file", a.Type())
	}
	header, err := npy.Encode(descr, a.shape)
	if err == nil {
		_, err = w.Write(header)
	}
	if err != nil {
		return err
	}
	return a.write(ctx, w)
}

// maxDeflation is the most bytes that one byte of a compressed member can stand for.
const maxDeflation = 1032

func openZip(data *io.SectionReader) (*zip.Reader, error) {
	archive, err := zip.NewReader(data, data.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no member is unpacked to the disk
		return nil, fmt.Errorf("not a .npz file, or one that is cut short: %w", err)
	}
	return archive, nil
}

// arrayName returns the name of the array in a member. macOS adds a member ._NAME for each file's attributes.
func arrayName(member *zip.File) (string, bool) {
	name, ok := strings.CutSuffix(member.Name, ".npy")
	return name, ok && !(strings.HasPrefix(name, "__MACOSX/") && strings.HasPrefix(path.Base(name), "._"))
}

func openNPZ(f *File, data *io.SectionReader) error {
	archive, err := openZip(data)
	if err != nil {
		return err
	}
	for _, member := range archive.File {
		name, ok := arrayName(member)
		if !ok {
			continue
		}
		f.add(name, func() (Array, error) {
			// Memory is allocated on the word of these sizes.
			most := min(member.CompressedSize64, uint64(data.Size()))
			if member.Method != zip.Store {
				most *= maxDeflation
			}
			if member.UncompressedSize64 > most {
				return Array{}, fmt.Errorf("%s: the file is damaged, and cannot hold the %d bytes that it claims", member.Name, member.UncompressedSize64)
			}
			a, err := numpyArray(name, int64(member.UncompressedSize64), member.Open)
			if err != nil {
				return Array{}, fmt.Errorf("%s: %w", member.Name, err)
			}
			return a, nil
		})
	}
	return nil
}

// writeNPZ copies the members that stay as they are. A new one is compressed if the one that it replaces is, or else the last.
func writeNPZ(ctx context.Context, w io.Writer, _ string, old *io.SectionReader, metadata map[string]string, arrays []Array) (err error) {
	if len(metadata) > 0 {
		return errNumPyMetadata
	}
	in, out := &zip.Reader{}, zip.NewWriter(w)
	if old.Size() > 0 {
		in, err = openZip(old)
	}
	if err != nil {
		return err
	}
	fresh, written, method := byName(arrays), map[string]bool{}, zip.Store
	put := func(a Array, comment string) error {
		if written[a.name] {
			return nil
		}
		written[a.name] = true
		header := &zip.FileHeader{Name: a.name + ".npy", Comment: comment, Method: min(method, zip.Deflate), Modified: zipEpoch}
		member, err := out.CreateHeader(header)
		if err != nil {
			return err
		}
		return a.writeNPY(ctx, member)
	}
	for _, member := range in.File {
		name, isArray := arrayName(member)
		if isArray {
			method = member.Method
		}
		if a, replaced := fresh[name]; isArray && replaced {
			err = put(a, member.Comment)
		} else {
			err = out.Copy(member)
		}
		if err != nil {
			return err
		}
	}
	for _, a := range arrays {
		if err := put(a, ""); err != nil {
			return err
		}
	}
	return errors.Join(out.SetComment(in.Comment), out.Close())
}

// zipEpoch dates every new member, so that the same arrays give the same file.
var zipEpoch = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)
