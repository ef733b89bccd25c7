package conformance

import (
	"flag"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/tool/replay"
)

var (
	folder  = flag.String("launches", "", "the `folder` of launch files, if not the shared one")
	all     = flag.Bool("all", os.Getenv("TILEGO_ALL_LAUNCHES") != "", "run every launch file on every device, not a spread")
	devices = flag.String("devices", "", "the `devices` to test, with commas between them, if not all that are present")
	warps   = flag.Int("warps", 0, "use this many warps, not the recorded number")
	stages  = flag.Int("stages", 0, "use this many stages, not the recorded number")
	checked = flag.Bool("checked", false, "compile in checked mode")
)

// spread is how many launches the default run skips for each one that it makes. Each device gets different ones.
const spread = 4

func TestKept(t *testing.T) {
	runFolder(t, "testdata", func(string) bool { return true })
}

func TestLaunches(t *testing.T) {
	root := launchesFolder(t)
	picked := strings.Count(flag.Lookup("test.run").Value.String(), "/") >= 3
	runFolder(t, root, func(name string) bool { return *all || picked || crc32.ChecksumIEEE([]byte(name))%spread == 0 })
}

// runFolder runs the launches under root whose subtests' names are wanted.
func runFolder(t *testing.T, root string, wanted func(name string) bool) {
	files, err := fs.Glob(os.DirFS(root), "*/*.zip")
	if err != nil || len(files) == 0 {
		t.Fatalf("no launch files in the folders of %s (%v)", root, err)
	}
	forEachDevice(t, func(t *testing.T, dev *device.Device) {
		for _, file := range files {
			for _, member := range []string{"kernel", "source"} {
				name := strings.TrimSuffix(file, ".zip")
				if wanted(t.Name() + name + member) {
					t.Run(name+"/"+member, func(t *testing.T) {
						t.Parallel()
						replayFile(t, dev, filepath.Join(root, file), name, member == "source")
					})
				}
			}
		}
	})
}

func replayFile(t *testing.T, dev *device.Device, path, name string, source bool) {
	f, err := launch.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	var options device.Options
	options.Verify, options.Checked, options.Warps, options.Stages = true, *checked, *warps, *stages
	buffers, err := replay.Run(t.Context(), f, dev, source, options)
	if err != nil {
		t.Fatal(err)
	}
	err = f.Judge(buffers)
	if err != nil && dev.Info().Target == "vulkan" && slices.Contains(computeOnSubnormals, name) {
		t.Logf("judged without subnormals, since with them: %v", err)
		err = judgeFlushed(t, dev, f, source, options)
	}
	if err != nil {
		t.Error(err)
	}
}

// forEachDevice runs test on every device that this machine has.
func forEachDevice(t *testing.T, test func(*testing.T, *device.Device)) {
	names := strings.Split(*devices, ",")
	if *devices == "" {
		names = device.ForTests()
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dev, err := device.Open(name)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = dev.Close() })
			test(t, dev)
		})
	}
}
