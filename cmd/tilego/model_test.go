package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
)

func TestLongWorkShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said strings.Builder
		j := &modelJob{cmd: &cobra.Command{}}
		j.cmd.SetErr(&said)
		for _, work := range []time.Duration{time.Second, 7 * time.Second} {
			stop := j.showProgress("compiling")
			time.Sleep(work)
			stop()
		}
		time.Sleep(time.Minute)
		if want := "tilego: compiling, 3 s\ntilego: compiling, 6 s\n"; said.String() != want {
			t.Errorf("got %q, want %q", &said, want)
		}
	})
}
