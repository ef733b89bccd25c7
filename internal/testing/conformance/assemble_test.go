package conformance

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/driver/cuda/cudatest"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/internal/tool/replay"
)

// TestEveryCardLoadsTheLaunches goes through a stand-in for NVIDIA's driver, with the oldest and the newest ptxas.
// It takes the kept launches, or with -all the shared ones.
func TestEveryCardLoadsTheLaunches(t *testing.T) {
	for _, m := range []cudatest.Machine{
		{CUDA: 12000, Cards: []int{75, 80, 86, 89, 90}, PTXAS: "ptxas-oldest"},
		{CUDA: 13000, Cards: []int{100, 120}, PTXAS: "ptxas-newest"},
	} {
		t.Run(m.PTXAS, func(t *testing.T) {
			root := "testdata"
			if *all {
				root = launchesFolder(t)
			}
			if !m.Play(t) {
				return
			}
			files, _ := fs.Glob(os.DirFS(root), "*/*.zip") // the pattern is sound
			for ordinal, capability := range m.Cards {
				t.Run(fmt.Sprint(capability), func(t *testing.T) {
					t.Parallel()
					loadAll(t, backend.Numbered("cuda", ordinal), root, files)
				})
			}
			t.Cleanup(func() {
				if got := cudatest.Log(t, "compile"); len(got) != len(files)*len(m.Cards) || len(files) == 0 {
					t.Errorf("%d launches on %d cards took %d compiles", len(files), len(m.Cards), len(got))
				}
			})
		})
	}
}

func loadAll(t *testing.T, name, root string, files []string) {
	dev, err := device.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	for _, file := range files {
		f, err := launch.Open(filepath.Join(root, file))
		if err == nil {
			_, err = replay.Run(t.Context(), f, dev, false, device.Options{})
		}
		if err != nil {
			t.Errorf("%s: %v", strings.TrimSuffix(file, ".zip"), err)
		}
	}
}

func launchesFolder(t *testing.T) string {
	if *folder != "" {
		return *folder
	}
	return testenv.Shared(t, "launches")
}
