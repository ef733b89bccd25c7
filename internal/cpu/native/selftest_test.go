package native

import (
	"testing"
	"time"
)

func TestSelfTestKnowsThePreemptionWord(t *testing.T) {
	if len(Host()) == 0 {
		t.Skip("no code runs here")
	}
	if err := Usable(); err != nil || !signalsPreemption(0, time.Minute) {
		t.Errorf("the self-test fails, with error %v", err)
	}
	if guardsStack(1) || guardsStack(2) || signalsPreemption(-1, 100*time.Millisecond) {
		t.Error("the self-test passes another word of the runtime's record")
	}
}
