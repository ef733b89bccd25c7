package bench

import "testing"

func TestSpeeds(t *testing.T) {
	peers, err := ParsePeers([]byte(`{"workloads": {
		"a": {"triton": 9, "triton_ms": 8, "vendor_ms": 3, "compile_ms": {"ptx": 1}}, "b": {"triton_ms": 1}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := peers.speeds(map[string]Result{"a": {MS: 1}, "b": {MS: 2}, "c": {MS: 5}}), "  2.00× triton  3.00× vendor"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := ParsePeers([]byte(`{"workloads": {"a": {"ms": 1, "compile_ms": 2}}}`)); err == nil {
		t.Error("our own figures pass for a peer's")
	}
}
