package tune

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Config is values by name. Its text is "bm=128 bn=64 warps=8".
type Config map[string]int

// The names that set options of the compiler.
const (
	Warps  = "warps"
	Stages = "stages"
)

func (c Config) String() string {
	fields := make([]string, 0, len(c))
	for _, name := range slices.Sorted(maps.Keys(c)) {
		fields = append(fields, fmt.Sprintf("%s=%d", name, c[name]))
	}
	return strings.Join(fields, " ")
}

// Or returns the value of name, or otherwise if c lacks it.
func (c Config) Or(name string, otherwise int) int { return cmp.Or(c[name], otherwise) }

// holds reports whether c has all the values of other. A name that c lacks counts as 0.
func (c Config) holds(other Config) bool {
	for name, value := range other {
		if c[name] != value {
			return false
		}
	}
	return true
}

// maxConfigs bounds a product that a slip of the hand can make astronomic.
const maxConfigs = 4096

// ParseConfigs returns every combination of the values in a text such as "bm=64,128 warps=4,8".
func ParseConfigs(text string) ([]Config, error) {
	configs := []Config{{}}
	for field := range strings.FieldsSeq(text) {
		name, list, _ := strings.Cut(field, "=")
		if _, twice := configs[0][name]; twice {
			return nil, fmt.Errorf("%s is given twice", name)
		}
		var next []Config
		for _, config := range configs {
			for item := range strings.SplitSeq(list, ",") {
				value, err := strconv.Atoi(item)
				if err != nil || name == "" {
					return nil, fmt.Errorf("%q is not NAME=INTEGER[,INTEGER…]", field)
				}
				extended := maps.Clone(config)
				extended[name] = value
				next = append(next, extended)
				if len(next) > maxConfigs {
					return nil, fmt.Errorf("more than %d combinations", maxConfigs)
				}
			}
		}
		configs = next
	}
	return configs, nil
}
