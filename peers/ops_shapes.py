"""The shapes of ops.py. A case lists its tensors with the result first. The CPU gets smaller models than a GPU."""

import itertools
import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

Case = dict[str, Any]


def tensor(*shape: int, order: Sequence[int] = (), type: str = "") -> dict[str, Any]:
    """order lists the axes as they lie in memory, outermost first."""
    order = list(order or range(len(shape)))
    strides = [math.prod(shape[inner] for inner in order[order.index(axis) + 1 :]) for axis in range(len(shape))]
    return dict(shape=shape, strides=strides, type=type)


def spread(r: Random, low: int, high: int) -> int:
    return round(math.exp(r.uniform(math.log(low), math.log(high))))


def layer(r: Random, gpu: bool) -> tuple[int, int]:
    """The outputs and inputs of one of a transformer's linear layers."""
    small = [(384, 1536), (576, 1536), (768, 3072), (896, 4864), (1024, 4096)]
    large = [
        (768, 3072),
        (1024, 4096),
        (1536, 8960),
        (2048, 8192),
        (3072, 8192),
        (3584, 18944),
        (4096, 14336),
        (5120, 13824),
        (8192, 28672),
    ]
    width, hidden = r.choice(large if gpu else small)
    return r.choice([(width, width), (3 * width, width), (hidden, width), (width, hidden)])


def product(m: int, n: int, k: int, form: str = "nt", batch: Sequence[int] = ()) -> Case:
    """form says for each operand whether it is stored transposed."""
    a, b = ([*range(len(batch)), len(batch) + 1, len(batch)] if letter == "t" else [] for letter in form)
    tensors = [tensor(*batch, m, n), tensor(*batch, m, k, order=a), tensor(*batch, k, n, order=b)]
    return dict(op="matmul", name="×".join(map(str, [*batch, m, n, k])) + " " + form, tensors=tensors)


def tokens(r: Random, gpu: bool) -> Case:
    return product(r.choice([1, 1, 2, 4, 8, 16, 24, 32, 64]), *layer(r, gpu))


def prompt(r: Random, gpu: bool) -> Case:
    return product(r.choice([128, 256, 512, 1024] + [2048, 4096, 8192] * gpu), *layer(r, gpu), r.choice(["nt", "nt", "nn"]))


def ragged(r: Random, gpu: bool) -> Case:
    return product(spread(r, 65, 6000 if gpu else 1000), *layer(r, gpu))


def weight_gradient(r: Random, gpu: bool) -> Case:
    m, n = r.choice([layer(r, gpu), layer(r, False), (r.choice([64, 128, 256]), r.choice([256, 512]))])
    return product(m, n, spread(r, 2048, min(65536, 2**37 // (m * n) + 2048)) if gpu else spread(r, 256, 2048), "tn")


def vocabulary(r: Random, gpu: bool) -> Case:
    words, width = r.choice([30522, 32001, 50257, 51865] + [128256, 151643] * gpu), r.choice([768, 1024, 2048] if gpu else [384, 768])
    m = spread(r, 1, 2048 if gpu else 64)
    return r.choice([product(m, words, width), product(m, words, width), product(m, width, words, "nn")])


def other(r: Random, gpu: bool) -> Case:
    n, d, heads = r.choice([128, 197, 256, 512]), r.choice([64, 128]), spread(r, 12, 512 if gpu else 48)
    side = spread(r, 500, 5000 if gpu else 1200) // 8 * 8
    return r.choice([product(n, n, d, "nt", [heads]), product(n, d, n, "nn", [heads]), product(side, side, side, "nn")])


def heads_of(r: Random, gpu: bool) -> tuple[int, int, int]:
    """The heads of queries and of keys, and their size."""
    small = [(12, 12, 64), (9, 3, 64), (16, 16, 64), (16, 8, 128)]
    return r.choice(small + [(32, 8, 64), (32, 8, 128), (32, 32, 128), (28, 4, 128), (64, 8, 128), (32, 32, 96), (16, 8, 256)] * gpu)


def attention(op: str, batch: int, heads: tuple[int, int, int], m: int, n: int, causal: bool) -> Case:
    h, kv, d = heads
    q, k = tensor(batch, h, m, d), tensor(batch, kv, n, d)
    name = f"{batch}×{h}/{kv}×{m}×{n}×{d}" + " causal" * causal
    return dict(op=op, name=name, causal=causal, tensors=[q, q, k, k] + [q, q, k, k] * (op == "backward"))


def sequences(op: str, causal: bool) -> Callable[[Random, bool], Case]:
    def case(r: Random, gpu: bool) -> Case:
        if causal:
            heads, n = heads_of(r, gpu), r.choice([spread(r, 300, 8192), 1024, 2048, 4096]) if gpu else spread(r, 128, 1024)
        else:
            heads = r.choice([(12, 12, 64), (16, 16, 64), (16, 16, 80), (12, 12, 32), (24, 24, 128)])
            n = r.choice([128, 197, 384, 512, 577] + [1024, 1500, 4096] * gpu)
        return attention(op, max(spread(r, 2048, 16384) // n, 1) if gpu else r.choice([1, 2]), heads, n, n, causal)

    return case


def one_query(batch: int, heads: tuple[int, int, int], n: int, gpu: bool) -> Case:
    return attention("attention", batch, heads, 1, n, False) | dict(bytes=2 * batch * heads[1] * n * heads[2] * (2 if gpu else 4))


def decoding(r: Random, gpu: bool) -> Case:
    heads, batch = heads_of(r, gpu), r.choice([1, 1, 4] + [8, 32, 64] * gpu)
    n = spread(r, 512, min(65536, 2**28 // (batch * heads[1] * heads[2])) if gpu else 4096)
    return one_query(batch, heads, n, gpu)


def serving(r: Random, gpu: bool) -> Case:
    """Decoding for the many sequences of a server, whose caches take some tens of GB over all layers."""
    heads, batch = heads_of(r, gpu), r.choice([16, 32, 64, 128])
    return one_query(batch, heads, (spread(r, 2**26, 2**29) if gpu else 2**23) // (batch * heads[1] * heads[2]), gpu)


def convolution(op: str) -> Callable[[Random, bool], Case]:
    def case(r: Random, gpu: bool) -> Case:
        size, c = r.choice([(56, 64), (28, 128), (14, 256), (7, 512), (64, 320), (32, 640), (40, 96), (56, 256)][: 8 if gpu else 4])
        plain, stem = (c, c, size, 3, 1, 1), (3, 64, 224, 7, 2, 1)
        depthwise = (2 * c, 2 * c, size, *r.choice([(3, 1), (3, 1), (3, 2), (7, 1)]), 2 * c)
        forms = [plain, plain, plain, (c, 2 * c, size, 3, 2, 1), (c, 4 * c, size, 1, 1, 1), (4 * c, c, size, 1, 1, 1), depthwise]
        inputs, outputs, size, window, stride, groups = r.choice(forms + [stem] * (op != "conv-input"))
        images = r.choice([8, 32, 64, 128] + [1] * (op == "conv") if gpu else [1, 4, 8]) // (4 if c % 320 == 0 else 1) or 1
        order, side = r.choice([[0, 2, 3, 1]] * 3 + [[0, 1, 2, 3]]), (size - 1) // stride + 1
        x, y = tensor(images, inputs, size, size, order=order), tensor(images, outputs, side, side, order=order)
        w = tensor(outputs, inputs // groups, window, window, order=order)
        name = f"{images}×{inputs}→{outputs}×{size}² {window}×{window}/{stride} groups {groups} {'NHWC' if order[3] == 1 else 'NCHW'}"
        tensors = {"conv": [y, x, w], "conv-input": [x, y, w], "conv-weight": [w, x, y]}[op]
        return dict(op=op, name=name, stride=stride, padding=window // 2, groups=groups, tensors=tensors)

    return case


def int4(r: Random, gpu: bool) -> Case:
    m, (n, k) = r.choice([1, 1, 4, 8, 16]), layer(r, gpu)
    while gpu and n * k < 1 << 24:  # a smaller product takes little more than its launch
        n, k = layer(r, gpu)
    return dict(op="int4", name=f"{m}×{n}×{k}", tensors=[tensor(m, n), tensor(m, k), tensor(n, k // 4, type="words"), tensor(k // 128, n)])


def fp8(r: Random, gpu: bool) -> Case:
    m, (n, k) = r.choice([16, 256, 1024, 4096]), layer(r, gpu)
    scales = [tensor(m, 1, type="f32"), tensor(1, n, type="f32")]
    return dict(
        op="fp8", name=f"{m}×{n}×{k}", tensors=[tensor(m, n), tensor(m, k, type="fp8"), tensor(k, n, order=[1, 0], type="fp8"), *scales]
    )


def experts(r: Random, gpu: bool) -> Case:
    groups, n, k = r.choice([(8, 14336, 4096), (64, 1408, 2048), (128, 768, 2048), (128, 2048, 768)])
    m = spread(r, 64, 16384)
    ends = sorted(r.randrange(m + 1) for _ in range(groups - 1)) + [m]
    return dict(
        op="experts",
        name=f"{groups} of {m}×{n}×{k}",
        ends=ends,
        tensors=[tensor(m, n), tensor(m, k), tensor(groups, k, n, order=[0, 2, 1])],
    )


def rows(op: str) -> Callable[[Random, bool], Case]:
    def case(r: Random, gpu: bool) -> Case:
        m, n = r.choice([(1 << 20, 10), (8, 1 << 17), (1, 50257), (4096, 4096), (256, 128256)])
        m = m if gpu else max(m // 8, 1)
        result = dict(sum=(m, 1), columns=(1, n), top=(m, min(n, 50))).get(op, (m, n))
        return dict(op=op, name=f"{m}×{n}", tensors=[tensor(*result), tensor(m, n), tensor(n), tensor(n)])

    return case


FAMILIES: dict[str, dict[str, Callable[[Random, bool], Case]]] = dict(
    products=dict(tokens=tokens, prompt=prompt, ragged=ragged, gradient=weight_gradient, vocabulary=vocabulary, other=other),
    attention=dict(prompt=sequences("attention", True), encoder=sequences("attention", False), decoding=decoding),
    backward=dict(prompt=sequences("backward", True), encoder=sequences("backward", False)),
    conv=dict(forward=convolution("conv"), again=convolution("conv"), input=convolution("conv-input"), weight=convolution("conv-weight")),
    rows={op: rows(op) for op in ["softmax", "norm", "sum", "columns", "top"]},
    int4=dict(tokens=int4),
    serving=dict(caches=serving),
    fp8=dict(rows=fp8),
    experts=dict(grouped=experts),
)


def in_a_row(case: Case) -> Case:
    """The case as a model runs it: one captured launch for several layers, each with tensors of its own."""
    layers = min(max(2**29 // sum(math.prod(t["shape"]) for t in case["tensors"]), 1), 8)
    name = f"{case['name']}, {layers} in a row"
    return case | dict(family=case["family"] + " in a row", name=name, layers=layers, tensors=case["tensors"] * layers)


def draw(seed: int, count: int, gpu: bool, families: Sequence[str]) -> list[Case]:
    """A family's shapes do not depend on which others are drawn."""
    cases = []
    for family in families or list(FAMILIES)[: None if gpu else 5]:
        for (kind, make), i in itertools.product(FAMILIES[family].items(), range(count)):
            case = make(Random(f"{seed} {family} {kind} {i}"), gpu)
            cases.append(case | dict(family=family, name=f"{family} {kind} {case['name']}"))
            if gpu and (family == "int4" or kind == "decoding"):
                cases.append(in_a_row(cases[-1]))
    return cases
