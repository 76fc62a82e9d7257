"""Writes a Keras application as ONNX through tf2onnx, with seeded weights and a dynamic batch.

usage: python -m benchmarks.models.export_keras DIRECTORY NAME...
"""

import sys
from pathlib import Path

import keras
import onnx
import tensorflow as tf
import tf2onnx

from benchmarks.models.zoo import EVERY_MODEL, Model


def export(model: Model, directory: Path) -> None:
    keras.utils.set_random_seed(0)
    # tf2onnx would turn the constants of EfficientNet's preprocessing into inputs.
    options = {"include_preprocessing": False} if "Efficient" in model.name else {}
    build = getattr(keras.applications, model.name)
    network = build(weights=None, classifier_activation=None, **options)
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0  # so that one pass sets the statistics
    network(tf.random.normal((4, *model.sample_shape)), training=True)

    signature = [tf.TensorSpec((None, *model.sample_shape), name="input")]
    function = tf.function(lambda x: {"logits": network(x, training=False)})
    converted, _ = tf2onnx.convert.from_function(function, signature, opset=model.opset)
    # ONNX Runtime is told the batch size by this name.
    converted.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(converted, directory / f"{model.name}.onnx")


if __name__ == "__main__":
    for each in sys.argv[2:]:
        export(EVERY_MODEL[each], Path(sys.argv[1]))
