package load

import (
	"slices"
	"testing"
)

// A test cannot be built again with other settings, so this looks at the tags that they would give.
func TestToolTagsFollowTheBuild(t *testing.T) {
	got := withExperiments(withLevel([]string{"amd64.v1", "goexperiment.greenteagc", "goexperiment.dwarf5"}, "v2"), "simd,nogreenteagc")
	if want := []string{"goexperiment.dwarf5", "amd64.v1", "amd64.v2", "goexperiment.simd"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
