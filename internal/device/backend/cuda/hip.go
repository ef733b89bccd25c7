package cuda

import (
	"math"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/driver/hip"
	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/target"
)

// ListHIP lists AMD's cards.
func ListHIP() []backend.Info {
	runtime, err := hip.Load()
	if err != nil {
		return []backend.Info{{Name: "hip", Missing: err}}
	}
	infos := make([]backend.Info, runtime.Devices)
	for ordinal := range infos {
		infos[ordinal], _ = describeHIP(runtime, ordinal, nil)
	}
	return infos
}

// describeHIP puts the features after the name of the card's own architecture.
func describeHIP(runtime *hip.Runtime, ordinal int, features []string) (backend.Info, *target.Target) {
	info := backend.Info{Name: strings.Join(append([]string{backend.Numbered("hip", ordinal)}, features...), ":")}
	properties, err := runtime.Card(ordinal)
	if err != nil {
		info.Missing = err
		return info, nil
	}
	info.Model, info.Target, info.Units = properties.Name, strings.Join(append([]string{properties.Architecture}, features...), ":"), properties.Units
	t, err := compile.GPUTarget(info.Target)
	if err == nil {
		info = info.Of(t)
		_, err = hsaco.Find(t.AMD)
	}
	info.Missing = err
	return info, t
}

// OpenHIP takes a card's number, features of its target, or both, as in 1:dpp+.
func OpenHIP(suffix string) (backend.Backend, backend.Info, error) {
	runtime, err := hip.Load()
	if err != nil {
		return nil, backend.Info{}, err
	}
	number, rest := cutNumber(suffix)
	features := strings.FieldsFunc(rest, func(r rune) bool { return r == ':' })
	ordinal, err := backend.Ordinal(number, runtime.Devices, "AMD cards")
	if err != nil {
		return nil, backend.Info{}, err
	}
	info, t := describeHIP(runtime, ordinal, features)
	compiler := backend.GPUCompiler{Target: t, Writer: hsaco.Write}
	// A dispatch counts threads, not programs, in 32 bits.
	return openCard(runtime.Driver, ordinal, info, &card{GPUCompiler: compiler, staticShared: true, maxThreads: math.MaxUint32})
}
