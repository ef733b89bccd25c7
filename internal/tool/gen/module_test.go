package gen_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tilego/tilego/internal/testing/testenv"
)

// TestNewModule uses tilego as a user's module does. A thorough run gets it from a git repository, which shows that all
// it needs is tracked, but compiles it anew. Other runs point at the checkout. Neither uses the network.
func TestNewModule(t *testing.T) {
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	goEnv := func(name string) string { return output(t, root, testenv.Tool(t, "go"), "env", name) }
	modules := goEnv("GOMODCACHE")
	env := []string{
		"ROOT=" + root, "CGO_ENABLED=0", "GOFLAGS=-modcacherw", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOCACHE=" + goEnv("GOCACHE"),
		"GOMODCACHE=" + modules, "GOPROXY=off",
	}
	if testenv.Thorough() {
		env = append(env, "GOMODCACHE="+t.TempDir(), "GOPROXY="+fileURL(filepath.Join(modules, "cache", "download")),
			"GOPRIVATE=github.com/tilego", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url."+fileURL(release(t, root))+".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/tilego/tilego")
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, env...)
			return nil
		},
		Condition: func(string) (bool, error) { return testenv.Thorough(), nil },
	})
}

// release returns a new repository in which the files under root are tagged as a version.
func release(t *testing.T, root string) string {
	git, repository := testenv.Tool(t, "git"), t.TempDir()
	output(t, repository, git, "init", "--bare")
	for _, command := range []string{"add --all", "-c user.name=test -c user.email=test@example.com commit --no-gpg-sign -m release", "tag v0.0.1"} {
		output(t, root, git, append([]string{"--git-dir", repository, "--work-tree", root}, strings.Fields(command)...)...)
	}
	return repository
}

func fileURL(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

func output(t *testing.T, dir, program string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
	return strings.TrimSpace(string(text))
}
