package kernels

import "github.com/tilego/tilego/tl"

// CrossEntropy sets loss[i] = −log softmax(logits[i])[targets[i]], and gradient[i] to its derivative by logits[i].
// A row with a negative target has no loss and no gradient. gradient may be logits itself. Its grid is {logits.Dim(0)}.
func CrossEntropy[T tl.Float](loss tl.Tensor[float32], gradient, logits tl.Tensor[T], targets tl.Tensor[int32], block tl.Const) {
	tl.AssertShape("loss", loss, logits.Dim64(0))
	tl.AssertShape("gradient", gradient, logits.Dim64(0), logits.Dim64(1))
	tl.AssertShape("targets", targets, logits.Dim64(0))
	tl.AssertGrid(logits.Dim64(0))
	tl.AssertApartOrSame(gradient, logits)
	tl.AssertApart(gradient, targets)
	tl.AssertApart(loss, gradient, logits, targets)

	row := tl.ProgramID(0)
	in, out := logits.At(row), gradient.At(row).Tiles(block)
	target := targets.Load(row)
	tl.Assert(target < logits.Dim(1), "the target is %d, but there are %d classes", target, logits.Dim(1))

	top, sum := tl.MinFinite[float32](), float32(0) // finite, so that a block of −∞ gives no NaN
	for j := range in.Tiles(block).Count(0) {
		x := blockOfLogits(in, block, j)
		next := max(top, tl.ReduceMax(x))
		top, sum = next, sum*tl.Exp(top-next)+tl.ReduceSum(tl.Exp(x-next))
	}
	loss.Store(tl.Where(target < 0, 0, top-float32(logits.Load(row, target))+tl.Log(sum)), row)

	for j := range in.Tiles(block).Count(0) {
		p := tl.Exp(blockOfLogits(in, block, j)-top) * (1 / sum)
		p = tl.Where(j*block+tl.Arange(block) == target, p-1, p)
		out.Store(T(tl.Where(target < 0, 0, p)), j)
	}
}
