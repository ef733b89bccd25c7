package tilego

import "github.com/tilego/tilego/internal/compile"

// Signature describes the kernel's parameters, as in "[T F16|float32](x Tensor[T], by T, block Const)".
func (k *Kernel) Signature() string { return compile.Signature(k.kernel) }
