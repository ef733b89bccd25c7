"""Small models whose answers come from ONNX Runtime: its own ops, its quantisers, and what ONNX's tests leave out."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization

rng = np.random.default_rng(0)
MICROSOFT = "com.microsoft"


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: Sequence[Any]
    atol: float = 1e-4
    spelt_out: onnx.ModelProto | None = None  # gives the answer, for an op that ONNX Runtime has only on GPUs

    def run(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        model = self.spelt_out or self.model
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return session.run(None, {i.name: x for i, x in zip(model.graph.input, self.inputs, strict=True)})


def floats(*shape: int) -> Any:
    return rng.standard_normal(shape).astype(np.float32)


def scales(*shape: int) -> Any:
    return rng.uniform(0.01, 0.02, shape).astype(np.float32)


def octets(*shape: int) -> Any:
    """Seven bits, since ONNX Runtime's products may saturate with eight."""
    return rng.integers(0, 128, shape).astype(np.uint8)


def i32(values: Any) -> Any:
    return np.array(values, np.int32)


def one(op: str, *inputs: Any, outputs: str = "y", domain: str = "", opset: int = 21, **attributes: Any) -> Case:
    """One node. An input that is None is left out, as is an output named _, and a TensorProto is a weight."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    results = [name.strip("_") for name in outputs.split()]
    fed = {name: x for name, x in zip(names, inputs, strict=True) if isinstance(x, np.ndarray)}
    weights = []
    for name, x in zip(names, inputs, strict=True):
        if isinstance(x, onnx.TensorProto):
            x.name = name
            weights.append(x)
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        op,
        [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in fed.items()],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        weights,
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return Case(op.lower(), helper.make_model(graph, opset_imports=opsets, ir_version=10), list(fed.values()))


def fused(op: str, *inputs: Any, **rest: Any) -> Case:
    return one(op, *inputs, domain=MICROSOFT, **rest)


def parsed(name: str, text: str, *inputs: Any, **weights: Any) -> Case:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {name} {text}')
    model.graph.initializer.extend(numpy_helper.from_array(x, key) for key, x in weights.items())
    return Case(name, model, inputs)


def windows() -> Iterator[Case]:
    for stride, dilation, group in itertools.product([1, 2, 3], [1, 2], [1, 2]):
        how = dict(strides=[stride, 2], dilations=[dilation, 1], group=group, pads=[1, 0, 0, 2])
        yield one(
            "ConvTranspose", floats(2, 4, 5, 4), floats(4, 3, 3, 4), floats(3 * group), output_padding=[0, 1], **how
        )
        yield one("ConvInteger", octets(2, 4, 7, 6), octets(6, 4 // group, 3, 2), octets(), octets(), **how)
    for mode, kernel in itertools.product(["SAME_UPPER", "SAME_LOWER", "VALID"], [2, 3]):
        yield one("ConvTranspose", floats(1, 2, 5), floats(2, 2, kernel), strides=[2], auto_pad=mode)
        yield one("Conv", floats(1, 2, 7), floats(3, 2, kernel), strides=[2], auto_pad=mode)
    spoilt = floats(1, 3, 9, 9)
    spoilt[0, 0, 4, 5] = np.nan  # which only the windows over it may see
    for kernel, stride, dilation in [(3, 1, 1), (3, 2, 1), (1, 2, 1), (3, 2, 2)]:
        for op in ["Conv", "ConvTranspose"]:
            yield one(op, spoilt, floats(3, 3, kernel, kernel), strides=[stride] * 2, dilations=[dilation] * 2)
    yield one("ReduceMean", i32([2**30] * 4))
    yield one("Compress", floats(2, 3), np.array([False, True, True]), axis=0)
    for ceil, counted in itertools.product([0, 1], [0, 1]):
        how = dict(kernel_shape=[3, 2], strides=[2, 3], pads=[1, 0, 1, 1], ceil_mode=ceil)
        yield one("AveragePool", floats(2, 3, 6, 7), count_include_pad=counted, **how)
        yield one("MaxPool", floats(2, 3, 6, 7), outputs="y i", storage_order=counted, **how)
    for mode, factors in itertools.product(["nearest", "linear"], [[1, 1, 2, 1.5], [1, 1, 0.6, 0.7]]):
        yield one("Resize", floats(1, 2, 5, 10), np.float32(factors), opset=10, mode=mode)
    for mode in ["reflect", "edge", "wrap"]:
        yield one("Pad", floats(4, 5), np.array([1, 3, 2, 0]), mode=mode)


def recurrent() -> Iterator[Case]:
    for (op, gates), steps, ragged in itertools.product([("RNN", 1), ("GRU", 3), ("LSTM", 4)], [3, 9], [False, True]):
        lengths = i32([steps, steps // 4, steps - 1]) if ragged else None
        weights = [floats(2, 4 * gates, 5) / 2, floats(2, 4 * gates, 4) / 2, floats(2, 8 * gates)]
        inputs, how = [floats(steps, 3, 5), *weights, lengths, floats(2, 3, 4)], {}
        if op == "LSTM":
            inputs += [floats(2, 3, 4), floats(2, 12)]
        if op == "GRU":
            how = dict(linear_before_reset=int(ragged))
        yield one(
            op, *inputs, outputs="y h c" if op == "LSTM" else "y h", direction="bidirectional", hidden_size=4, **how
        )
    how = dict(activations=["HardSigmoid", "LeakyRelu"], activation_alpha=[0.3, 0.1], activation_beta=[0.4], clip=1.0)
    yield one("GRU", floats(6, 2, 5), floats(1, 12, 5), floats(1, 12, 4), direction="reverse", hidden_size=4, **how)


def control() -> Iterator[Case]:
    collatz = """(int64 start) => (int64[n] path, int64[n] all) <bool yes = {1}, int64[0] none = {}> {
        last, all, path = Loop("", yes, start, none) <body = step (int64 i, bool go, int64 x, int64[k] so_far)
                => (bool more, int64 next, int64[m] longer, int64 row)
                <int64 one = {1}, int64 two = {2}, int64[1] first = {0}> {
            rest = Mod(x, two)
            odd = Equal(rest, one)
            next = If(odd) <then_branch = up () => (int64 y) { d = Mul(x, two) t = Add(d, x) y = Add(t, one) },
                            else_branch = down () => (int64 z) { z = Div(x, two) }>
            more = Greater(next, one)
            row = Add(next, i)
            vector = Unsqueeze(x, first)
            longer = Concat<axis = 0>(so_far, vector)
        }>
    }"""
    for start in [2, 25]:
        yield parsed("collatz", collatz, np.array(start))
    powers = """(int64 count, float[2] x) => (float[2] last, float[n, 2] all) {
        last, all = Loop(count, "", x) <body = step (int64 i, bool go, float[2] y)
                => (bool more, float[2] z, float[2] row) {
            more = Identity(go)
            z = Mul(y, x)
            row = Neg(z)
        }>
    }"""
    for count in [0, 1, 3, 7]:
        yield parsed("powers", powers, np.array(count), floats(2))
    yield parsed(
        "sequence",
        """(float[2, n] x) => (float[2, 2] part, int64 count, float[m, 2, 2] stack)
                <int64 two = {2}, int64 back = {-2}> {
            parts = SplitToSequence<axis = 1>(x, two)
            part = SequenceAt(parts, back)
            even = SequenceErase(parts)
            more = SequenceInsert(even, part, back)
            count = SequenceLength(more)
            stack = ConcatFromSequence<axis = 0, new_axis = 1>(more)
        }""",
        floats(2, 7),
    )
    for equation, shapes in [
        ("bhqd,bhkd,bhkv->bqhv", [(2, 3, 4, 5), (2, 3, 6, 5), (2, 3, 6, 2)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("iij,k->jk", [(3, 3, 2), (4,)]),
    ]:
        yield one("Einsum", *(floats(*shape) for shape in shapes), equation=equation)
    yield one("Det", floats(2, 5, 5))
    yield one("Softmax", floats(2, 3, 4), opset=11, axis=1)
    yield one("Slice", floats(5, 4), *np.array([[-1, 9], [-(2**63), 0], [0, 1], [-2, -1]]))
    boxes = rng.uniform(0, 1, (2, 40, 4)).astype(np.float32)
    yield one("NonMaxSuppression", boxes, floats(2, 3, 40), np.array([30]), np.float32([0.4]), np.float32([-1]))
    regions = np.float32([[0, 1, 7, 5], [2, 2, 3, 9], [-3, 0, 4, 4]])
    yield one("RoiAlign", floats(2, 2, 8, 8), regions, np.array([1, 0, 1]), output_height=2, output_width=3)


def transformers() -> Iterator[Case]:
    x, mask = floats(2, 5, 16), i32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
    for op in ["BiasGelu", "FastGelu"]:
        yield fused(op, x, floats(16))
    for op in ["Gelu", "QuickGelu"]:
        yield fused(op, x)
    yield fused("SkipLayerNormalization", x, floats(2, 5, 16), floats(16), floats(16), floats(16), outputs="y _ _ sum")
    yield fused("SkipSimplifiedLayerNormalization", x, floats(2, 5, 16), floats(16), outputs="y _ _ sum")
    yield one("SimplifiedLayerNormalization", x, floats(16))
    tables = [floats(9, 16), floats(7, 16), floats(2, 16), floats(16), floats(16)]
    yield fused("EmbedLayerNormalization", i32(rng.integers(0, 9, (2, 5))), mask, *tables, mask, outputs="y n sum")
    yield fused("FusedMatMul", floats(3, 2, 4), floats(2, 5, 4), alpha=0.5, transB=1, transBatchA=1)
    yield fused("FusedGemm", floats(3, 4), floats(4, 5), floats(5), activation="LeakyRelu", activation_alpha=0.2)
    yield fused("FusedConv", floats(1, 2, 5, 5), floats(3, 2, 3, 3), activation="Clip", activation_params=[-1.0, 2.0])
    for keys in [None, mask, i32([5, 3]), i32([5, 4, 1, 0]), i32(np.tril(np.ones((2, 5, 5))))]:
        yield fused("Attention", x, floats(16, 48) / 4, floats(48), keys, num_heads=2)
    weights = [floats(16, 48) / 4, floats(48)]
    yield fused("Attention", x, *weights, None, floats(2, 2, 2, 3, 8), outputs="y now", num_heads=2, unidirectional=1)
    yield fused("Attention", x, *weights, None, None, floats(1, 2, 5, 5), num_heads=2, qkv_hidden_sizes=[12, 12, 24])
    keys, past = [floats(2, 5, 16), floats(2, 5, 16)], [floats(2, 2, 3, 8), floats(2, 2, 3, 8)]
    yield fused("MultiHeadAttention", x, *keys, floats(48), mask, floats(2, 2, 5, 5), num_heads=2)
    yield fused("MultiHeadAttention", x, *keys, None, None, None, *past, outputs="y k v", num_heads=2, unidirectional=1)
    yield fused("MultiHeadAttention", x, *past, num_heads=2, scale=0.2)
    turns = [floats(16, 8), floats(16, 8)]
    for steps, old, window in [(4, 0, -1), (1, 5, -1), (3, 5, 2)]:
        caches, total = [floats(1, 2, old, 16), floats(1, 2, old, 16)], old + steps
        how = dict(outputs="y k v", num_heads=4, kv_num_heads=2, local_window_size=window)
        ends = [i32([total - 1]), i32(total)]
        parts = [floats(1, steps, 64), floats(1, steps, 32), floats(1, steps, 32)]
        yield fused("GroupQueryAttention", *parts, *caches, *ends, softcap=2.0, **how)
        yield fused(
            "GroupQueryAttention", floats(1, steps, 128), None, None, *caches, *ends, *turns, do_rotary=1, **how
        )
    yield fused("RotaryEmbedding", floats(2, 5, 32), np.array([3]), *turns)
    yield fused("RotaryEmbedding", floats(2, 3, 5, 16), rng.integers(0, 16, (2, 5)), *turns, interleaved=1)


def nibbles(values: Any) -> onnx.TensorProto:
    return helper.make_tensor("", onnx.TensorProto.INT4, values.shape, values.ravel().tolist())


def only_on_gpus() -> Iterator[Case]:
    def like(case: Case, body: str) -> Case:
        inputs = ", ".join(f"float{list(x.shape)} x{i}" for i, x in enumerate(case.inputs))
        outputs = ", ".join(output.name for output in case.model.graph.output)
        case.spelt_out = parsed(case.name, f"({inputs}) => ({outputs}) {{ {body} }}").model
        return case

    x, affine, first, last = floats(2, 3, 5, 8), [floats(8), floats(8)], "[0, 3, 1, 2]", "[0, 2, 3, 1]"
    yield like(
        fused("GemmFastGelu", x, floats(8, 6), floats(6)),
        'a = MatMul(x0, x1) b = Add(a, x2) y = Gelu<approximate = "tanh">(b)',
    )
    yield like(
        fused("BiasSplitGelu", x[0], floats(8)),
        "a = Add(x0, x1) b, c = Split<axis = 2, num_outputs = 2>(a) d = Gelu(c) y = Mul(b, d)",
    )
    yield like(
        fused("NhwcConv", x, floats(4, 2, 3, 8), floats(4), pads=[1, 0, 0, 1]),
        f"""a = Transpose<perm = {first}>(x0) b = Transpose<perm = {first}>(x1)
            c = Conv<pads = [1, 0, 0, 1]>(a, b, x2) y = Transpose<perm = {last}>(c)""",
    )
    yield like(
        fused("GroupNorm", floats(2, 8, 3, 5), *affine, groups=2, activation=1, channels_last=0),
        "a = GroupNormalization<num_groups = 2>(x0, x1, x2) b = Sigmoid(a) y = Mul(a, b)",
    )
    yield like(
        fused("SkipGroupNorm", x, *affine, floats(2, 1, 1, 8), floats(8), outputs="y s", groups=2, activation=0),
        f"""a = Add(x0, x3) s = Add(a, x4) b = Transpose<perm = {first}>(s)
            c = GroupNormalization<num_groups = 2>(b, x1, x2) y = Transpose<perm = {last}>(c)""",
    )


def quantised() -> Iterator[Case]:
    a, b, weight = octets(2, 3, 8), octets(8, 5), numpy_helper.from_array
    yield one("MatMulInteger", a, b, octets(), octets(5))
    yield fused("MatMulIntegerToFloat", a, b, scales(1), scales(5), octets(1), octets(5), floats(5))
    yield fused("DynamicQuantizeMatMul", floats(3, 8), b, scales(5), octets(5), floats(5))
    yield fused(
        "QAttention", a, octets(8, 24), floats(24), scales(), scales(), i32([3, 2]), octets(), octets(), num_heads=2
    )
    yield one("DequantizeLinear", nibbles(rng.integers(-8, 8, (3, 7))), scales(3, 2), axis=1, block_size=4)
    for bits, zeros in [(4, None), (4, octets(5, 2)), (8, octets(5, 3))]:
        packed = weight(rng.integers(0, 256, (5, 3, 2 * bits)).astype(np.uint8))
        yield fused(
            "MatMulNBits", floats(2, 40), packed, weight(scales(5, 3)), zeros, K=40, N=5, bits=bits, block_size=16
        )
    for table in [nibbles(rng.integers(-8, 8, (6, 32))), weight(octets(6, 16))]:
        yield fused("GatherBlockQuantized", table, np.array([[4, -1]]), scales(6, 2), block_size=16)
    weights = [octets(1, 5, 16), octets(1, 4, 16), *[None] * 5, scales(1) / 4, octets(1), scales(1) / 4, octets(1)]
    lstm = fused("DynamicQuantizeLSTM", floats(3, 2, 5), *weights, hidden_size=4)
    yield Case(lstm.name, lstm.model, lstm.inputs, atol=0.02)  # ONNX Runtime rounds the activations too


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, x: Any) -> None:
        self.batches = iter([{"x": x}])

    def get_next(self) -> Any:
        return next(self.batches, None)


def quantisers() -> Iterator[Case]:
    text = """(float[2, 3, 8, 8] x) => (float[2, 5] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, filters, bias)
        b = LeakyRelu(a)
        c = Sigmoid(a)
        d = Mul(b, c)
        e = Add(d, a)
        f = Concat<axis = 1>(e, c)
        g = AveragePool<kernel_shape = [2, 2]>(f)
        h = GlobalAveragePool(g)
        i = Flatten(h)
        j = MatMul(i, square)
        k = Gemm<transB = 1>(j, last, offset)
        y = Softmax(k)
    }"""
    x = floats(2, 3, 8, 8)
    weights = dict(
        filters=floats(4, 3, 3, 3) / 4, bias=floats(4), square=floats(8, 8) / 3, last=floats(5, 8) / 3, offset=floats(5)
    )
    with tempfile.TemporaryDirectory() as folder:
        plain, path = Path(folder, "plain.onnx"), Path(folder, "quantised.onnx")
        onnx.save(parsed("net", text, x, **weights).model, plain)
        for form in quantization.QuantFormat:
            how = dict(per_channel=True, reduce_range=True, activation_type=quantization.QuantType.QUInt8)
            quantization.quantize_static(plain, path, Calibration(x), form, **how)
            yield Case(form.name.lower(), onnx.load(path), [x], atol=0.01)
        quantization.quantize_dynamic(plain, path, weight_type=quantization.QuantType.QUInt8)
        yield Case("dynamic", onnx.load(path), [x], atol=0.01)


def cases() -> Iterator[Case]:
    return itertools.chain(windows(), recurrent(), control(), transformers(), only_on_gpus(), quantised(), quantisers())
