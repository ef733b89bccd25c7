package visatest

import (
	"regexp"
	"strings"
)

var blockPattern = regexp.MustCompile(`^(\w+):d(\d+)\.(?:1x)?(\d+)x(\d+)(nn|nt|tn)$`)

// compileBlock is a 2-D load or store. The limits on its array, and the zeros outside that, are from the specification of
// the OpenCL extension cl_intel_subgroup_2d_block_io.
func compileBlock(k *Kernel, in *instruction) func(*hardwareThread) {
	stores := in.name == "lsc_store_block2d"
	d := blockPattern.FindStringSubmatch(in.fields[pick(stores, 1, 0)])
	var array []operand
	for field := range strings.SplitSeq(strings.Trim(strings.TrimPrefix(in.fields[pick(stores, 0, 1)], "flat"), "[]"), ",") {
		array = append(array, k.operand(field+pick(strings.HasPrefix(field, "0x") && !strings.Contains(field, ":"), ":ud", ""), 1))
	}
	require(d != nil && len(array) == 6, "is not interpreted")
	size, width, height, order := integer(d[2])/8, integer(d[3]), integer(d[4]), d[5]
	require(width&(width-1) == 0 && height&(height-1) == 0 && (order != "tn" || size >= 4) && (order != "nt" || size < 4), "is not interpreted")
	data, group := k.payload(d[1], size*width*height), pick(order == "nt", 4/size, 1)
	return func(t *hardwareThread) {
		number := func(i int) int { return int(int32(t.raw(&array[i], 0))) }
		base, bytes, rows, pitch, x, y := t.get(array[0].at, 8), number(1)+1, number(2)+1, number(3)+1, number(4), number(5)
		require(base%64 == 0 && 64 <= bytes && bytes <= pitch && pitch%16 == 0 && rows > 0 && max(pitch, rows) <= 1<<24 && (bytes|x*size)%4 == 0,
			"the array does not suit blocks")
		for i := range width * height {
			row, col := i/width, i%width
			at := data.at + size*pick(order == "tn", col*height+row, (row/group*width+col)*group+row%group)
			register := t.bytes[at:][:size]
			row, col = y+row, (x+col)*size
			switch {
			case row >= 0 && row < rows && col >= 0 && col < bytes:
				cell := t.cell(false, base+uint64(row*pitch+col), size)
				copy(pick(stores, cell, register), pick(stores, register, cell))
			case !stores:
				clear(register)
			}
		}
	}
}
