package main

import (
	"testing"

	"github.com/tilego/tilego/internal/testing/ranktest"
)

func TestOnRanks(t *testing.T) {
	for _, device := range ranktest.Devices() {
		t.Run(device, func(t *testing.T) {
			if (ranktest.Job{Ranks: 2, Device: device}).Run(t) == nil {
				return
			}
			if err := run(t.Context(), device); err != nil {
				t.Error(err)
			}
		})
	}
}
