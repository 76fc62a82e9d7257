"""A training step in TensorFlow, built from weft's graph file and channels-last throughout."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import yaml
from safetensors.numpy import load_file

from benchmarks.accuracy import Array, Labels
from benchmarks.suite import LEARNING_RATE, MOMENTUM, Case

Node = dict[str, Any]

VERSION = tf.__version__


def pad(node: Node, x: Any) -> tuple[Any, str]:
    """oneDNN's kernels take only SAME and VALID, so other padding comes first, as in Keras."""
    padding = node["padding"]
    if isinstance(padding, str):
        return x, padding
    if node.get("strides", 1) == 1:  # the graphs pad by half a window
        return x, "SAME"
    return tf.pad(x, [[0, 0], [padding] * 2, [padding] * 2, [0, 0]]), "VALID"


def convolve(node: Node, x: Any, weight: Any) -> Any:
    x, padding = pad(node, x)
    return tf.nn.convolution(x, weight, node.get("strides", 1), padding)


def max_pool(node: Node, x: Any) -> Any:
    x, padding = pad(node, x)  # zeros do no harm, since every pool follows a ReLU
    return tf.nn.max_pool(x, node["ksize"], node["strides"], padding)


def batch_norm(node: Node, x: Any, scale: Any, offset: Any, mean: Any, variance: Any) -> Any:
    settings = {key: node[key] for key in ("epsilon", "exponential_avg_factor")}
    y, new_mean, new_variance = tf.compat.v1.nn.fused_batch_norm(
        x, scale, offset, mean, variance, **settings
    )
    mean.assign(new_mean)
    variance.assign(new_variance)
    return y


def local_response_norm(node: Node, x: Any) -> Any:
    return tf.nn.lrn(x, node["depth_radius"], node["bias"], node["alpha"], node["beta"])


OPS: dict[str, Callable[..., Any]] = {
    "Conv2D": convolve,
    "Conv3D": convolve,
    "MaxPool": max_pool,
    "MaxPool3D": max_pool,
    "FusedBatchNormV3": batch_norm,
    "LRN": local_response_norm,
    "AddV2": lambda _, a, b: a + b,
    "BiasAdd": lambda _, x, bias: tf.nn.bias_add(x, bias),
    "Relu": lambda _, x: tf.nn.relu(x),
    "MatMul": lambda _, x, weight: x @ weight,
    # The spatial axes come one place earlier when the channels are last.
    "Mean": lambda _, x, axes: tf.reduce_mean(x, [max(axis - 1, 0) for axis in axes]),
    "Transpose": lambda _, x, order: tf.transpose(x, order),
    "Reshape": lambda _, x, shape: tf.reshape(x, [-1, *shape[1:]]),
    "SparseSoftmaxCrossEntropyWithLogits": lambda _, logits, labels: (
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    ),
}


def load_variables(case: Case, names: list[str]) -> dict[str, Any]:
    """PyTorch puts a weight's output and input channels first, and TensorFlow last."""
    weights = load_file(case.weights)

    def variable(name: str) -> Any:
        weight = weights[name]
        if weight.ndim > 1:
            weight = np.moveaxis(weight, (0, 1), (-1, -2))
        return tf.Variable(weight, trainable=".running_" not in name)

    return {name: variable(name) for name in names}


def compute_loss(nodes: list[Node], values: dict[str, Any]) -> Any:
    for node in nodes:
        inputs = (values[each] if isinstance(each, str) else each for each in node["inputs"])
        values[node["name"]] = OPS[node["op"]](node, *inputs)
    return values["loss"]


def prepare(
    case: Case, batch: Array, labels: Labels, threads: int, compiled: bool
) -> Callable[[], float]:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    graph = yaml.safe_load(case.graph.read_text())
    variables = load_variables(case, list(graph["variables"]))
    trained = [variable for variable in variables.values() if variable.trainable]
    velocities = [tf.Variable(tf.zeros_like(variable)) for variable in trained]

    def step(inputs: dict[str, Any]) -> Any:
        with tf.GradientTape() as tape:
            loss = compute_loss(graph["nodes"], variables | inputs)
        gradients = tape.gradient(loss, trained)
        for variable, velocity, gradient in zip(trained, velocities, gradients, strict=True):
            tf.raw_ops.ResourceApplyMomentum(
                var=variable.handle, accum=velocity.handle, grad=gradient,
                lr=LEARNING_RATE, momentum=MOMENTUM,
            )  # fmt: skip
        return loss

    traced = tf.function(step, autograph=False, jit_compile=compiled)
    images = tf.constant(np.moveaxis(batch, 1, -1))
    inputs = {case.network.input_name: images, "label": tf.constant(labels)}
    return lambda: float(traced(inputs))
