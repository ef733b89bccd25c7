// Package child runs programs that must not outlive this one. Linux ends them however this one ends.
package child

import (
	"context"
	"os/exec"
	"runtime"
)

// Run runs a program to its end, after prepare has set its folder and its streams.
func Run(program string, args []string, prepare func(*exec.Cmd)) error {
	command := exec.CommandContext(context.Background(), program, args...)
	command.SysProcAttr = dieWithParent()
	prepare(command)
	// Linux takes the thread that started a process for its parent, and Go may end a thread that no goroutine holds.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return command.Run()
}
