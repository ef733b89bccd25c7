package plugin

import (
	"errors"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/opt/report"
)

// Failure is an error as Python needs it to choose an exception and to show the kernel's line.
type Failure struct {
	Kind    string `json:"kind"` // "assertion", "resources", "record" or "error"
	Message string `json:"message"`
	File    string `json:"file"`
	Line    int32  `json:"line"`
}

// Describe classifies an error.
func Describe(err error) Failure {
	failure := Failure{Kind: "error", Message: err.Error()}
	var pos diag.Pos
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		// An error in the IR's text has the Python line as its note.
		pos = placed.Pos
		if len(placed.Notes) > 0 && placed.Notes[0].Pos.Known() {
			pos = placed.Notes[0].Pos
		}
	}
	if assertion, ok := errors.AsType[*report.Failure](err); ok {
		failure.Kind, pos = "assertion", assertion.Pos
	}
	switch {
	case errors.Is(err, ErrUnrecordable):
		failure.Kind = "record"
	case errors.Is(err, thread.ErrTooLarge):
		failure.Kind = "resources"
	}
	failure.File, failure.Line = pos.File, pos.Line
	return failure
}
