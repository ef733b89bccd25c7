package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Peers holds the milliseconds that a script of peers/ measured, by peer and workload.
type Peers map[string]map[string]float64

// ParsePeers reads a peers.json, in which a workload has a number under PEER_ms for each peer.
func ParsePeers(text []byte) (Peers, error) {
	var file struct{ Workloads map[string]map[string]any }
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	peers := Peers{}
	for workload, figures := range file.Workloads {
		for key, figure := range figures {
			peer, isTime := strings.CutSuffix(key, "_ms")
			if ms, ok := figure.(float64); ok && isTime && peer != "compile" && ms > 0 {
				if peers[peer] == nil {
					peers[peer] = map[string]float64{}
				}
				peers[peer][workload] = ms
			}
		}
	}
	if len(peers) == 0 {
		return nil, errors.New("no peer's times: want the peers.json that peers/gpu.py or peers/cpu.py writes")
	}
	return peers, nil
}

// speeds says how many times as fast as each peer some results are, as a geometric mean over those that the peer has.
func (p Peers) speeds(results map[string]Result) (text string) {
	for _, peer := range slices.Sorted(maps.Keys(p)) {
		sum, count := 0.0, 0.0
		for workload, result := range results {
			if ms, ok := p[peer][workload]; ok {
				sum, count = sum+math.Log(ms/result.MS), count+1
			}
		}
		if count > 0 {
			text += fmt.Sprintf("  %.2f× %s", math.Exp(sum/count), peer)
		}
	}
	return text
}
