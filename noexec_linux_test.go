package tilego_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tilego/tilego"
)

// A copy of the test gives up the right to make memory executable, as systemd's MemoryDenyWriteExecute does to a service.
func TestOpenSaysThatExecutableMemoryIsForbidden(t *testing.T) {
	if os.Getenv("TILEGO_NO_EXEC") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "TILEGO_NO_EXEC=1")
		out, err := child.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		if strings.Contains(string(out), "--- SKIP") {
			t.Skip("this kernel lacks PR_SET_MDWE")
		}
		return
	}
	if err := unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0); err != nil {
		t.Skip(err)
	}
	if _, err := tilego.Open("cpu"); err == nil || !strings.Contains(err.Error(), "forbids executable memory") {
		t.Errorf("got %v", err)
	}
	if dev, err := tilego.Open(""); err == nil && dev.Info().HostMemory {
		t.Errorf("the default device has become %s", dev.Info().Name)
	}
}
