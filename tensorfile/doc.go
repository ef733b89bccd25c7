// Package tensorfile moves tensors to and from the files of NumPy and Hugging Face.
//
//	f, err := tensorfile.Open("model.safetensors")
//	defer f.Close()
//	w, err := tensorfile.Load[tilego.BF16](ctx, s, f, "lm_head.weight")
//	…
//	err = tensorfile.Save(ctx, "results.npz", tensorfile.FromTensor("logits", s, logits))
//
// The end of a file's name gives its format:
//
//	.npy          one array, in any version of the format, byte order and array order
//	.npz          a zip of those, compressed or not
//	.safetensors  named arrays and metadata; the only format that has BF16 and the 8-bit floats
//	.index.json   the index of several safetensors files, such as model.safetensors.index.json
//
// Opening a file reads only its list of arrays, and an array goes between a file and a device a few megabytes at a time.
// Only a column-major array, or a view with gaps, passes through the host's memory whole.
// A file may hold arrays of types that tilego lacks. They are listed and kept, but cannot be loaded.
package tensorfile
