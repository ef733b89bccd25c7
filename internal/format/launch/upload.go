package launch

import "github.com/tilego/tilego/internal/device"

// Upload returns the launch's arguments in new buffers on dev.
func (f *File) Upload(dev *device.Device) ([]device.Arg, error) {
	buffers, err := f.Buffers(dev)
	if err != nil {
		return nil, err
	}
	return f.Arguments(buffers), nil
}

// Buffers returns new buffers on dev, by name, as they are before the launch.
func (f *File) Buffers(dev *device.Device) (map[string]*device.Buffer, error) {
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
func (f *File) Arguments(buffers map[string]*device.Buffer) []device.Arg {
	args := make([]device.Arg, len(f.Args))
	for i, arg := range f.Args {
		args[i] = arg.on(buffers)
		if v := &args[i].View; v.Buffer != nil && v.Sizes == nil {
			v.Sizes, v.Strides = []int64{(v.Buffer.Size() - v.Offset) / int64(v.Elem.Kind.Bytes())}, []int64{1}
		}
	}
	return args
}
