// Package atomicfile replaces a user's file so that no failure, and no other writer, loses any of it.
//
// The new contents go to a file beside the old one, which a rename puts in its place, so readers see one or the other
// whole. Writers, in any process, take turns by a lock. Symbolic links, permissions and, where allowed, the owner stay.
package atomicfile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// Edit writes a file's new contents to w. The old ones are empty if there was no file.
type Edit func(w io.Writer, old *io.SectionReader) error

// Update replaces the file at path with what edit writes, unless edit fails or ctx ends first.
func Update(ctx context.Context, path string, edit Edit) error {
	if err := update(ctx, path, edit); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func update(ctx context.Context, path string, edit Edit) error {
	switch info, err := os.Stat(path); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return cause(err)
	case err == nil && !info.Mode().IsRegular(): // a pipe or a device, which has no contents to lose
		out, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return cause(err)
		}
		return cmp.Or(fill(ctx, out, nothing(), edit), out.Close())
	}
	path = followLinks(path)
	unlock, err := lock(ctx, beside(path, ".lock"))
	if err != nil {
		return cause(err)
	}
	defer unlock()

	partial := beside(path, ".partial")
	_ = os.Remove(partial) // a writer that was killed leaves one
	err = writePartial(ctx, partial, path, edit)
	if err == nil {
		err = cause(robustio.Rename(partial, path))
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}

// writePartial leaves both files closed, since Windows renames no others.
func writePartial(ctx context.Context, partial, path string, edit Edit) error {
	contents, mode := nothing(), fs.FileMode(0o666)
	var info fs.FileInfo
	old, err := os.OpenFile(path, os.O_RDWR, 0) // a rename alone would replace a file that is write-protected
	if err == nil {
		defer old.Close()
		info, err = old.Stat()
	}
	switch {
	case err == nil:
		contents, mode = io.NewSectionReader(old, 0, info.Size()), 0o600
	case !errors.Is(err, fs.ErrNotExist):
		return cause(err)
	}

	out, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return cause(err)
	}
	defer out.Close()
	if err := fill(ctx, out, contents, edit); err != nil {
		return err
	}
	if info != nil {
		keepOwner(out, info)
		if err := out.Chmod(info.Mode()); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return cause(err)
		}
	}
	return cause(cmp.Or(out.Sync(), out.Close()))
}

func nothing() *io.SectionReader { return io.NewSectionReader(nil, 0, 0) }

func fill(ctx context.Context, out *os.File, old *io.SectionReader, edit Edit) error {
	w := bufio.NewWriterSize(interruptible{ctx, out}, 1<<20)
	if err := edit(w, old); err != nil {
		return err
	}
	return w.Flush()
}

// interruptible is a file whose writes fail once a context has ended.
type interruptible struct {
	ctx  context.Context
	file *os.File
}

func (w interruptible) Write(data []byte) (int, error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	n, err := w.file.Write(data)
	return n, cause(err)
}

// followLinks differs from [filepath.EvalSymlinks] in that the last link may lead to nothing yet.
func followLinks(path string) string {
	for {
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = folder + target // Join would cancel a ".." against a folder that is a link
		}
		path = target
	}
}

func beside(path, suffix string) string {
	folder, name := filepath.Split(path)
	return folder + "." + name + ".tilego" + suffix
}

// cause drops the name of a file that the user has never heard of.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
