package tilego

import (
	"errors"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/opt/report"
)

// Causes of errors, for [errors.Is].
var (
	ErrClosed      = device.ErrClosed      // something was used after its Close
	ErrOutOfMemory = device.ErrOutOfMemory // the device is full
)

// AssertionError is a failed tl.Assert, or a run-time error such as an access outside its argument. The device stays usable.
type AssertionError struct {
	File         string
	Line, Column int
	Program      [3]int // the id of the program that failed first
	Message      string
	Kernel       string // set only if the launch was refused, so that no program ran
}

func (e *AssertionError) Error() string {
	pos := diag.Pos{File: e.File, Line: int32(e.Line), Col: int32(e.Column)}
	return (&report.Failure{Kernel: e.Kernel, Pos: pos, Program: e.Program, Message: e.Message}).Error()
}

// publicError gives failures their public type.
func publicError(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, one := range joined.Unwrap() {
			errs = append(errs, publicError(one))
		}
		return errors.Join(errs...)
	}
	if f, ok := errors.AsType[*report.Failure](err); ok {
		return &AssertionError{File: f.Pos.File, Line: int(f.Pos.Line), Column: int(f.Pos.Col), Program: f.Program, Message: f.Message, Kernel: f.Kernel}
	}
	return err
}
