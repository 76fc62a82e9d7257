"""A small graph around each op, for timing it alone. The node `untimed` only serves it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

Node = dict[str, object]


@dataclass(frozen=True)
class Form:
    """The tensor that an op is given."""

    batch: int
    channels: int
    side: int
    channels_first: bool

    def shape(self, *space: int, channels: int | None = None, batch: int = 0) -> list[int]:
        depth, sizes = channels or self.channels, space or (self.side, self.side)
        inner = [depth, *sizes] if self.channels_first else [*sizes, depth]
        return [batch or self.batch, *inner]

    @property
    def data_format(self) -> str:
        return "NCHW" if self.channels_first else "NHWC"

    @property
    def channel_axis(self) -> int:
        return 1 if self.channels_first else 3

    @property
    def space_axes(self) -> list[int]:
        return [2, 3] if self.channels_first else [1, 2]


@dataclass(frozen=True)
class OpGraph:
    title: str
    nodes: list[Node]
    inputs: dict[str, list[int]]
    weights: dict[str, list[int]] = field(default_factory=dict)

    def document(self) -> dict[str, object]:
        return {
            "weft": 1,
            "inputs": {name: {"shape": shape} for name, shape in self.inputs.items()},
            "constants": {name: {"shape": shape} for name, shape in self.weights.items()},
            "nodes": self.nodes,
            "outputs": [node["name"] for node in self.nodes],
        }


def node(op: str, *inputs: object, name: str = "it", **attributes: object) -> Node:
    return {"name": name, "op": op, "inputs": list(inputs), **attributes}


def pools(form: Form) -> Iterator[OpGraph]:
    for rank, size, stride in (
        (2, 2, 2),
        (2, 3, 2),
        (2, 3, 1),
        (2, 5, 1),
        (2, 13, 1),
        (2, 7, 7),
        (3, 2, 2),
        (3, 3, 1),
    ):
        depth = (8,) * (rank - 2)
        batch = max(1, form.batch // 8) if depth else form.batch
        image = form.shape(*depth, form.side, form.side, batch=batch)
        pooled = form.shape(*(-(-n // stride) for n in (*depth, form.side, form.side)), batch=batch)
        window = {"ksize": size, "strides": stride, "padding": "SAME"}
        window["data_format"] = form.data_format
        for kind in ("Max", "Avg"):
            op = f"{kind}Pool{'3D' * (rank - 2)}"
            yield OpGraph(f"{op} {size}/{stride}", [node(op, "x") | window], {"x": image})
            sources = ("x", "untimed") if kind == "Max" else (image,)
            nodes = [node(op, "x", name="untimed"), node(f"{op}Grad", *sources, "g")]
            inputs = {"x": image, "g": pooled}
            yield OpGraph(f"{op}Grad {size}/{stride}", [each | window for each in nodes], inputs)
            if kind == "Max":
                pair = [node(op, "x"), node(f"{op}Grad", "x", "it", "g", name="untimed")]
                title = f"{op} {size}/{stride} with argmax indices"
                yield OpGraph(title, [each | window for each in pair], inputs)


def normalizations(form: Form) -> Iterator[OpGraph]:
    both = {"x": form.shape(), "g": form.shape()}
    for radius, beta in ((2, 0.75), (5, 0.5), (4, 0.6), (20, 1.0)):
        rule = {"depth_radius": radius, "beta": beta, "alpha": 0.01}
        yield OpGraph(f"LRN {radius}, {beta}", [node("LRN", "x") | rule], both)
        nodes = [node("LRN", "x", name="untimed"), node("LRNGrad", "g", "x", "untimed")]
        yield OpGraph(f"LRNGrad {radius}, {beta}", [each | rule for each in nodes], both)
    vectors = {"v": [form.channels]}
    for mode in ("inference", "training"):
        settings = {"is_training": mode == "training", "data_format": form.data_format}
        forward = node("FusedBatchNormV3", "x", *"vvvv") | settings
        yield OpGraph(f"FusedBatchNormV3 {mode}", [forward], both, vectors)
        backward = node("FusedBatchNormGradV3", "g", "x", *"vvvv") | settings
        yield OpGraph(f"FusedBatchNormGradV3 {mode}", [backward], both, vectors)
    layer_norm = node("LayerNorm", "x", *"vv", data_format=form.data_format)
    yield OpGraph("LayerNorm", [layer_norm], both, vectors)
    rows = form.batch * form.side
    loss = node("SparseSoftmaxCrossEntropyWithLogits", "x", [0] * rows)
    yield OpGraph("Cross entropy", [loss], {"x": [rows, form.side * form.channels]})
    yield OpGraph("Softmax", [node("Softmax", "x")], both)


def elementwise(form: Form) -> Iterator[OpGraph]:
    both = {"x": form.shape(), "y": form.shape()}
    unary = "Relu Relu6 LeakyRelu Tanh Sigmoid Exp Neg Sqrt Rsqrt Erf"
    unary += " Abs Log Swish HardSigmoid HardSwish Gelu"
    binary = "AddV2 Sub Mul RealDiv Maximum Minimum SquaredDifference AddN Pow"
    gradients = "ReluGrad Relu6Grad LeakyReluGrad TanhGrad SigmoidGrad"
    for names, operands in ((unary, "x"), (binary, "xy"), (gradients, "xy")):
        for op in names.split():
            yield OpGraph(op, [node(op, *operands)], both)
    for title, shape in (
        ("a scalar", []),
        ("each channel", form.shape(1, 1)),
        ("each pixel", form.shape(channels=1)),
    ):
        yield OpGraph(f"Mul by {title}", [node("Mul", "x", "y")], both | {"y": shape})
    bias = node("BiasAdd", "x", "v", data_format=form.data_format)
    yield OpGraph("BiasAdd", [bias], both, {"v": [form.channels]})
    yield OpGraph("Cast", [node("Cast", "x", DstT="int32")], both)


def shapes(form: Form) -> Iterator[OpGraph]:
    axis, side = form.channel_axis, form.side
    border = [[1, 1] if each in form.space_axes else [0, 0] for each in range(4)]
    resized = {"data_format": form.data_format}
    for title, one in (
        ("Mean over space", node("Mean", "x", form.space_axes)),
        ("Sum over channels", node("Sum", "x", [axis])),
        ("Sum over all", node("Sum", "x", [0, 1, 2, 3])),
        ("BiasAddGrad", node("BiasAddGrad", "x", data_format=form.data_format)),
        ("ArgMax", node("ArgMax", "x", axis)),
        ("Transpose", node("Transpose", "x", [0, 2, 3, 1] if axis == 1 else [0, 3, 1, 2])),
        ("Pad", node("Pad", "x", border)),
        ("Slice", node("Slice", "x", [0, 1, 1, 1], [-1, -1, -1, -1])),
        ("GatherV2", node("GatherV2", "x", list(range(form.channels))[::-1], axis)),
        ("ConcatV2", node("ConcatV2", "x", "y", axis)),
        ("ResizeBilinear", node("ResizeBilinear", "x", [side * 3 // 2] * 2) | resized),
        ("ResizeNearestNeighbor", node("ResizeNearestNeighbor", "x", [side * 2] * 2) | resized),
    ):
        yield OpGraph(title, [one], {"x": form.shape(), "y": form.shape()})


def products(form: Form) -> Iterator[OpGraph]:
    image, channels = form.shape(), form.channels
    window = {"padding": "SAME", "data_format": form.data_format}
    for op, size, outputs in (
        ("Conv2D", 1, channels),
        ("Conv2D", 3, channels),
        ("DepthwiseConv2dNative", 3, 1),
    ):
        taps = [size, size, channels, outputs]
        for suffix, operands in (
            ("", ("x", "w")),
            ("BackpropInput", (image, "w", "g")),
            ("BackpropFilter", ("x", taps, "g")),
        ):
            nodes = [node(op + suffix, *operands) | window]
            yield OpGraph(f"{op}{suffix} {size}", nodes, {"x": image, "g": image}, {"w": taps})
    clip = form.shape(8, form.side, form.side, batch=max(1, form.batch // 8))
    cube = [3, 3, 3, channels, channels]
    for op, volumes in (
        ("Conv3D", ("x", "w")),
        ("Conv3DBackpropInputV2", (clip, "w", "g")),
        ("Conv3DBackpropFilterV2", ("x", cube, "g")),
    ):
        yield OpGraph(op, [node(op, *volumes) | window], {"x": clip, "g": clip}, {"w": cube})
    rows, depth = form.batch * form.side, 8 * channels
    product = node("MatMul", "x", "w", transpose_a=form.channels_first)
    left = [depth, rows] if form.channels_first else [rows, depth]
    yield OpGraph("MatMul", [product], {"x": left}, {"w": [depth, depth]})
    stacks = {
        "x": [form.batch, 4 * form.side, channels],
        "y": [form.batch, channels, 4 * form.side],
    }
    yield OpGraph("BatchMatMulV2", [node("BatchMatMulV2", "x", "y")], stacks)


FAMILIES: tuple[Callable[[Form], Iterator[OpGraph]], ...] = (
    pools,
    normalizations,
    elementwise,
    shapes,
    products,
)


def op_graphs(form: Form) -> dict[str, OpGraph]:
    return {graph.title: graph for family in FAMILIES for graph in family(form)}
