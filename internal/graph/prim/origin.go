package prim

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Origin says where a node came from: a label that its builder chose, or else a call from Go.
type Origin struct {
	Label string
	stack []uintptr
}

// Here returns the origin of a call into package graph that is under way.
func Here() *Origin {
	var stack [16]uintptr
	return &Origin{stack: stack[:runtime.Callers(3, stack[:])]}
}

// String gives the label, or the caller's line and the function of package graph that it called.
func (o *Origin) String() string {
	if o == nil {
		return ""
	}
	if o.stack == nil {
		return o.Label
	}
	called, builder := "", "" // the first frame is in the builder's folder
	for frames := runtime.CallersFrames(o.stack); ; {
		frame, more := frames.Next()
		builder = cmp.Or(builder, path.Dir(frame.File))
		if path.Dir(frame.File) != builder || strings.HasSuffix(frame.File, "_test.go") {
			return fmt.Sprintf("%s:%d: %s", path.Base(frame.File), frame.Line, called)
		}
		called = frame.Function[strings.LastIndexByte(frame.Function, '.')+1:]
		if !more {
			return called
		}
	}
}

// Wrap puts the origin before an error's message.
func (o *Origin) Wrap(err error) error {
	if o == nil {
		return err
	}
	return fmt.Errorf("%v: %w", o, err)
}
