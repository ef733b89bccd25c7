package threadtest

import (
	"cmp"

	"github.com/tilego/tilego/internal/device/driver/cuda"
	"github.com/tilego/tilego/internal/gpu/target"
)

// Launch runs the sample's compiled image on a card, and returns its output. What it allocates goes with the context.
func (s Sample) Launch(card *cuda.Context, t *target.Target, image []byte, dynamicShared int) ([]byte, error) {
	stream, err := card.NewStream()
	if err != nil {
		return nil, err
	}
	args := make([]uint64, len(s.Buffers))
	for i, data := range s.Buffers {
		args[i], err = card.Alloc(int64(len(data)))
		if err != nil {
			return nil, err
		}
		if err := stream.Write(args[i], data); err != nil {
			return nil, err
		}
	}
	maps, err := s.tensorMaps(card, args)
	if err != nil {
		return nil, err
	}
	kernel, err := card.Load(image, s.Kernel.Symbol(), dynamicShared)
	if err != nil {
		return nil, err
	}
	blocks := s.Grid
	blocks[0] *= max(s.Kernel.Cluster, 1)
	launch, err := kernel.Prepare(blocks, s.Kernel.Warps*t.WarpSize, args, maps)
	if err != nil {
		return nil, err
	}
	out := make([]byte, len(s.Buffers[len(args)-1]))
	return out, cmp.Or(stream.Launch(launch), stream.Read(out, args[len(args)-1]))
}

func (s Sample) tensorMaps(card *cuda.Context, args []uint64) ([]*cuda.TensorMap, error) {
	maps := make([]*cuda.TensorMap, len(s.Kernel.TensorMaps))
	for i, m := range s.Kernel.TensorMaps {
		tensor, err := m.Resolve(s.Kernel.Func, args)
		if err != nil {
			return nil, err
		}
		array := cuda.Array{Address: tensor.Address, ElementBytes: m.Elem.Bytes(), Sizes: tensor.Sizes, Strides: tensor.Strides, Box: m.Box, SwizzleBytes: m.Swizzle}
		maps[i] = cuda.NewTensorMap()
		err = card.EncodeTensorMap(maps[i], array)
		if err != nil {
			return nil, err
		}
	}
	return maps, nil
}
