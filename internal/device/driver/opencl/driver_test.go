package opencl

import "testing"

func TestLanguages(t *testing.T) {
	for languages, enough := range map[string]bool{
		"": false, "SPIR-V_1.2": false, "SPIR-V_1.3 SPIR-V_1.2 SPIR-V_1.0": false, "Other_1.4": false,
		"SPIR-V_1.0 SPIR-V_1.4": true, "SPIR-V_1.5": true, "SPIR-V_1.10": true,
	} {
		if err := checkLanguages(languages); (err == nil) != enough {
			t.Errorf("%q: got %v", languages, err)
		}
	}
}
