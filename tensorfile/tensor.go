package tensorfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tilego/tilego"
)

var errNil = errors.New("the stream or the tensor is nil")

// Load returns a row-major tensor on the device of s, with the named array of f. The name is as for [File.Array], and the
// array's type must be T.
func Load[T tilego.Element](ctx context.Context, s *tilego.Stream, f *File, name string) (*tilego.Tensor[T], error) {
	if s == nil {
		return nil, errNil
	}
	a, err := typed[T](f, name)
	if err != nil {
		return nil, err
	}
	t, err := tilego.Zeros[T](s.Device(), a.Shape()...)
	if err != nil {
		return nil, err
	}
	if err := LoadInto(ctx, s, f, name, t); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// LoadInto is [Load] into a tensor or view of the array's shape. It waits as [tilego.Tensor.Write] does.
func LoadInto[T tilego.Element](ctx context.Context, s *tilego.Stream, f *File, name string, dst *tilego.Tensor[T]) error {
	if s == nil || dst == nil {
		return errNil
	}
	a, err := typed[T](f, name)
	if err != nil {
		return err
	}
	if !slices.Equal(a.Shape(), dst.Shape()) {
		return f.blame(fmt.Errorf("%q has shape %v, and the tensor has %v", a.name, a.shape, dst.Shape()))
	}
	views := pieces(dst)
	buffer := make([]T, views[0].Len())
	w := &filler{room: bytesOf(buffer)}
	w.full = func() ([]byte, error) {
		err := views[0].Write(ctx, s, buffer[:views[0].Len()])
		views = views[1:]
		if len(views) == 0 {
			return nil, err
		}
		return bytesOf(buffer[:views[0].Len()]), err
	}
	return f.blame(a.write(ctx, w))
}

// Read returns the elements of the named array of f, in row-major order. The name is as for [File.Array], and the array's
// type must be T.
func Read[T tilego.Element](f *File, name string) ([]T, error) {
	a, err := typed[T](f, name)
	if err != nil {
		return nil, err
	}
	data := make([]T, a.size/int64(widthOf[T]()))
	if err := a.write(context.Background(), &filler{room: bytesOf(data)}); err != nil {
		return nil, f.blame(err)
	}
	return data, nil
}

func typed[T tilego.Element](f *File, name string) (Array, error) {
	a, err := f.Array(name)
	if err == nil && (a.foreign != "" || a.Type() != typeName[T]()) {
		err = f.blame(fmt.Errorf("%q has elements of type %s, not %s", a.name, a.Type(), typeName[T]()))
	}
	return a, err
}

// FromTensor describes a tensor or view. Saving it waits as [tilego.Tensor.Read] does.
func FromTensor[T tilego.Element](name string, s *tilego.Stream, t *tilego.Tensor[T]) Array {
	if s == nil || t == nil {
		return Array{name: name, err: errNil}
	}
	a := newArray(name, typeName[T](), t.Shape())
	a.write = func(ctx context.Context, w io.Writer) error {
		views := pieces(t)
		buffer := make([]T, views[0].Len())
		for _, view := range views {
			if err := view.Read(ctx, s, buffer[:view.Len()]); err != nil {
				return err
			}
			if _, err := w.Write(bytesOf(buffer[:view.Len()])); err != nil {
				return err
			}
		}
		return nil
	}
	return a
}

// pieces returns views that cover t in row-major order. There is at least one, and none is longer than the first.
func pieces[T tilego.Element](t *tilego.Tensor[T]) (views []*tilego.Tensor[T]) {
	length := pieceBytes / widthOf[T]()
	flat, err := t.Reshape(t.Len())
	if err != nil || t.Len() <= length { // a view with gaps has no flat form
		return []*tilego.Tensor[T]{t}
	}
	for start := 0; start < t.Len(); start += length {
		view, _ := flat.Slice(0, start, min(start+length, t.Len())) // which lies within flat
		views = append(views, view)
	}
	return views
}

// filler is a writer to a slice. When that is full it calls full, if set, for the next one.
type filler struct {
	room []byte
	full func() ([]byte, error)
}

func (w *filler) Write(data []byte) (done int, err error) {
	for done < len(data) && err == nil {
		if len(w.room) == 0 {
			return done, io.ErrShortWrite
		}
		n := copy(w.room, data[done:])
		done, w.room = done+n, w.room[n:]
		if len(w.room) == 0 && w.full != nil {
			w.room, err = w.full()
		}
	}
	return done, err
}
