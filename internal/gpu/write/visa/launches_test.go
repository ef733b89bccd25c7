package visa_test

import (
	"context"
	"flag"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/backend/host"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/visa"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/internal/tool/replay"
)

var all = flag.Bool("all", os.Getenv("TILEGO_ALL_LAUNCHES") != "", "take every launch file, not a spread")

// device returns one that interprets vISA. It shows the text of each launch to see, and runs it if that says so.
func (c chip) device(t *testing.T, see func(text []byte) (run bool)) *device.Device {
	dev, err := device.New(host.Simulator(c.Target, func(
		ctx context.Context, k *thread.Kernel, _ *target.Target, grid [3]int, args []uint64, mem memory.Map,
	) error {
		text, err := visa.Write(k, c.Target)
		if err != nil || !see(text) {
			return err
		}
		return c.interpret(ctx, text, c.launchOf(k, grid, args, mem))
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dev.Close() })
	return dev
}

// forEachLaunch visits one launch file in spread, and other ones for each test and chip.
func forEachLaunch(t *testing.T, spread uint32, test func(*testing.T, chip, *launch.File)) {
	root := testenv.Shared(t, "launches")
	files, err := fs.Glob(os.DirFS(root), "*/*.zip")
	if err != nil || len(files) == 0 {
		t.Fatalf("no launch files in the folders of %s (%v)", root, err)
	}
	forEachChip(t, func(t *testing.T, c chip) {
		for _, name := range files {
			if !*all && crc32.ChecksumIEEE([]byte(t.Name()+name))%spread != 0 {
				continue
			}
			t.Run(strings.TrimSuffix(name, ".zip"), func(t *testing.T) {
				f, err := launch.Open(filepath.Join(root, name))
				if err != nil {
					t.Fatal(err)
				}
				test(t, c, f)
			})
		}
	})
}

// accept lets only a chip with no f64 refuse a kernel, and only for that.
func (c chip) accept(t *testing.T, err error) {
	t.Helper()
	if err != nil && c.Arithmetic.NoFloat64 && strings.Contains(err.Error(), "has no float64 arithmetic") {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func verified() (options device.Options) {
	options.Verify = true
	return options
}

func TestLaunchesInterpreted(t *testing.T) {
	forEachLaunch(t, 12, func(t *testing.T, c chip, f *launch.File) {
		buffers, err := replay.Run(t.Context(), f, c.device(t, func([]byte) bool { return true }), false, verified())
		c.accept(t, err)
		if err := f.Judge(buffers); err != nil {
			t.Error(err)
		}
	})
}

func TestLaunchesFinalized(t *testing.T) {
	testenv.Tool(t, "GenX_IR")
	forEachLaunch(t, 24, func(t *testing.T, c chip, f *launch.File) {
		var text []byte
		_, err := replay.Run(t.Context(), f, c.device(t, func(written []byte) bool { text = written; return false }), false, verified())
		c.accept(t, err)
		if _, spilled := c.finalize(t, text); spilled > 0 {
			t.Errorf("spills %d bytes of registers", spilled)
		}
	})
}
