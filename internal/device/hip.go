package device

import (
	"math"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/driver/hip"
	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/target"
)

func listHIP() []Info {
	runtime, err := hip.Load()
	if err != nil {
		return []Info{{Name: "hip", Missing: err}}
	}
	infos := make([]Info, runtime.Devices)
	for ordinal := range infos {
		infos[ordinal], _ = describeHIP(runtime, ordinal, nil)
	}
	return infos
}

// describeHIP puts the features after the name of the card's own architecture.
func describeHIP(runtime *hip.Runtime, ordinal int, features []string) (Info, *target.Target) {
	info := Info{Name: strings.Join(append([]string{numbered("hip", ordinal)}, features...), ":")}
	card, err := runtime.Card(ordinal)
	if err != nil {
		info.Missing = err
		return info, nil
	}
	info.Model, info.Target, info.Units = card.Name, strings.Join(append([]string{card.Architecture}, features...), ":"), card.Units
	t, err := compile.GPUTarget(info.Target)
	if err == nil {
		_, err = hsaco.Find(t.AMD)
	}
	info.Missing = err
	return info, t
}

// openHIP takes a card's number, features of its target, or both, as in 1:dpp+.
func openHIP(suffix string) (backend, Info, error) {
	runtime, err := hip.Load()
	if err != nil {
		return nil, Info{}, err
	}
	number, features := "", strings.FieldsFunc(suffix, func(r rune) bool { return r == ':' })
	if len(features) > 0 {
		if _, err := strconv.Atoi(features[0]); err == nil {
			number, features = features[0], features[1:]
		}
	}
	ordinal, err := ordinalOf(number, runtime.Devices, "AMD cards")
	if err != nil {
		return nil, Info{}, err
	}
	info, t := describeHIP(runtime, ordinal, features)
	// A dispatch counts threads, not programs, in 32 bits.
	return openCard(runtime.Driver, ordinal, info, &cudaBackend{target: t, writer: hsaco.Write, staticShared: true, maxThreads: math.MaxUint32})
}
