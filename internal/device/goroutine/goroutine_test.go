package goroutine

import (
	"runtime"
	"testing"
)

func TestSelf(t *testing.T) {
	mine, other := Self(), make(chan ID)
	go func() { other <- Self() }()
	theirs := <-other
	runtime.GC()
	if again := Self(); again != mine || theirs == mine {
		t.Errorf("this goroutine is %#x and then %#x, and another is %#x", mine, again, theirs)
	}
}
