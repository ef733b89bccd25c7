package replay

import (
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
)

// Upload returns the launch's arguments in new buffers on dev.
func Upload(f *launch.File, dev *device.Device) ([]device.Arg, error) {
	buffers, err := Buffers(f, dev)
	if err != nil {
		return nil, err
	}
	return Arguments(f, buffers), nil
}

// Buffers returns new buffers on dev, by name, as they are before the launch.
func Buffers(f *launch.File, dev *device.Device) (map[string]*device.Buffer, error) {
	buffers := map[string]*device.Buffer{}
	for _, t := range f.Before {
		buffer, err := dev.Alloc(int64(len(t.Data)))
		if err != nil {
			return nil, err
		}
		if err := buffer.Write(0, t.Data); err != nil {
			return nil, err
		}
		buffers[t.Name] = buffer
	}
	return buffers, nil
}

// Arguments returns the launch's arguments in some buffers. A pointer is the vector from there to its buffer's end.
func Arguments(f *launch.File, buffers map[string]*device.Buffer) []device.Arg {
	args := make([]device.Arg, len(f.Args))
	for i, arg := range f.Args {
		args[i] = argument(arg, buffers)
		if v := &args[i].View; v.Buffer != nil && v.Sizes == nil {
			v.Sizes, v.Strides = []int64{(v.Buffer.Size() - v.Offset) / int64(v.Elem.Kind.Bytes())}, []int64{1}
		}
	}
	return args
}

// argument returns a checked argument for a device that holds the given buffers.
func argument(a launch.Arg, buffers map[string]*device.Buffer) device.Arg {
	class, elem, _ := launch.ParseType(a.Type)
	if class == front.Scalar {
		bits, _ := a.Bits(elem)
		return device.Scalar(elem, bits)
	}
	return device.View{Buffer: buffers[a.Buffer], Elem: elem, Offset: a.Offset, Sizes: a.Shape, Strides: a.Strides}.Arg()
}
