// Package host is the back end of the devices that compute in the host's memory: the CPU, the interpreter and the
// simulator. They differ only in how they load a kernel.
package host

import (
	"context"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
)

// loader is a back end, given by its Load method.
type loader func(*compile.Unit) (backend.Module, error)

func (load loader) Load(u *compile.Unit) (backend.Module, error) { return load(u) }

func (loader) Alloc(size int64) (backend.Block, error) { return backend.HostAlloc(size) }
func (loader) NewQueue() (backend.Queue, error)        { return newQueue(), nil }
func (loader) Close() error                            { return nil }

func (loader) Pinned(size int64) (backend.Block, error) {
	pages, err := backend.WholePages(size)
	if err != nil {
		return backend.Block{}, err
	}
	return backend.HostBlock(pages[:size]), nil
}

func (loader) Read(dst []byte, src backend.Block) error {
	copy(dst, src.Host)
	return nil
}

func (loader) Write(dst backend.Block, src []byte) error {
	copy(dst.Host, src)
	return nil
}

// interpreted is a module that Go code runs, and which holds nothing to free.
type interpreted struct {
	kernel, stage string
	run           func(ctx context.Context, inv *backend.Invocation, args []uint64) error
}

func (m interpreted) Prepare(inv *backend.Invocation) (backend.Launch, error) {
	return &task{inv: inv, run: func(ctx context.Context, inv *backend.Invocation, args []uint64) error {
		return compile.Guard(m.kernel, m.stage, func() error { return m.run(ctx, inv, args) })
	}}, nil
}

func (interpreted) Close() error { return nil }
