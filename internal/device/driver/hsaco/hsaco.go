// Package hsaco turns LLVM IR into the code objects that ROCm loads.
//
// It uses ROCm's own compiler library where that is installed and knows the GPU, and else LLVM's llc and ld.lld. Code
// objects are kept on disk under a hash of the text, the GPU and the compiler, so a kernel is built once.
package hsaco

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/amdgcn"
)

// Compiler is a way to build code objects.
type Compiler interface {
	fmt.Stringer // tells it from other compilers, and from other versions of itself
	Compile(module []byte, gpu target.AMD) ([]byte, error)
}

// ErrNoCompiler is the cause of an error from Find.
var ErrNoCompiler = errors.New("no compiler for AMD GPUs")

// Find returns the best compiler for gpu.
func Find(gpu target.AMD) (Compiler, error) {
	library, noLibrary := FindLibrary(gpu)
	if noLibrary == nil {
		return library, nil
	}
	tools, noTools := FindTools(gpu)
	if noTools == nil {
		return tools, nil
	}
	return nil, fmt.Errorf("%w: %w; %w; install ROCm (6.3 at least) or LLVM with lld (%d at least), in a version that knows %s",
		ErrNoCompiler, noLibrary, noTools, oldestLLVM, gpu.Processor)
}

// Write returns the code object of a kernel.
func Write(k *thread.Kernel, t *target.Target) ([]byte, error) {
	module, err := amdgcn.Write(k, t)
	if err != nil {
		return nil, err
	}
	return Build(module, t.AMD)
}

// Build returns the code object of an LLVM module.
func Build(module []byte, gpu target.AMD) ([]byte, error) {
	c, err := Find(gpu)
	if err != nil {
		return nil, err
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return c.Compile(module, gpu)
	}
	return cached(filepath.Join(root, "tilego", "hsaco"), c, module, gpu)
}

// cached keeps each code object after its own hash, so that a damaged file is built anew and never loaded. A folder that
// cannot be written only costs time.
func cached(dir string, c Compiler, module []byte, gpu target.AMD) ([]byte, error) {
	path := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%v\n%v\n%s", c, gpu, module))))
	if kept, err := os.ReadFile(path); err == nil && len(kept) > sha256.Size {
		if object := kept[sha256.Size:]; sha256.Sum256(object) == [sha256.Size]byte(kept) {
			return object, nil
		}
	}
	object, err := c.Compile(module, gpu)
	if err == nil && os.MkdirAll(dir, 0o700) == nil {
		sum := sha256.Sum256(object)
		_ = os.WriteFile(path, append(sum[:], object...), 0o600)
	}
	return object, err
}
