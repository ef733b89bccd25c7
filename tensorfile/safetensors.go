package tensorfile

import (
	"cmp"
	"context"
	"io"

	"github.com/tilego/tilego/internal/format/safetensors"
)

func openSafetensors(f *File, data *io.SectionReader) error {
	header, err := safetensors.ReadHeader(data)
	if err != nil {
		return err
	}
	f.metadata = header.Metadata()
	for _, e := range header.Entries {
		elem, known := e.Elem()
		a := Array{name: e.Name, shape: e.Shape, size: e.Size, elem: elem}
		if !known {
			a.foreign = e.DType
		}
		a.section = func() *io.SectionReader { return io.NewSectionReader(data, header.Start+e.Offset, e.Size) }
		a.write = stored(a, false, func() (io.ReadCloser, error) { return section(data, header.Start+e.Offset, e.Size), nil })
		f.add(e.Name, func() (Array, error) { return a, nil })
	}
	return nil
}

func writeSafetensors(ctx context.Context, w io.Writer, _ string, old *io.SectionReader, metadata map[string]string, arrays []Array) (err error) {
	header := &safetensors.Header{}
	if old.Size() > 0 {
		header, err = safetensors.ReadHeader(old)
	}
	if err != nil {
		return err
	}
	if len(metadata) > 0 {
		header.SetMetadata(metadata)
	}
	offsets := map[string]int64{}
	for _, e := range header.Entries {
		offsets[e.Name] = header.Start + e.Offset
	}
	entries := make([]safetensors.Entry, len(arrays))
	for i, a := range arrays {
		if a.numpy {
			return a.errForeign()
		}
		entries[i] = safetensors.Entry{Name: a.name, DType: cmp.Or(a.foreign, safetensors.DType(a.elem)), Shape: a.shape, Size: a.size}
	}
	if err := header.Put(entries); err != nil {
		return err
	}
	fresh := byName(arrays)
	return header.Write(w, func(w io.Writer, e safetensors.Entry) error {
		if a, ok := fresh[e.Name]; ok {
			return a.write(ctx, w)
		}
		_, err := io.CopyN(w, section(old, offsets[e.Name], e.Size), e.Size)
		return err
	})
}
