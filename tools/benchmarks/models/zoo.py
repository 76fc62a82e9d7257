"""The models that are imported, and how each one is exported."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.suite import Case, Network

TRACING, DYNAMO, KERAS = "PyTorch, tracing", "PyTorch, dynamo", "tf2onnx"
CHECKED_BATCHES = (1, 3)


@dataclass(frozen=True)
class Model(Network):
    input_name: str = "input"
    builder: str = ""  # its name in torchvision or Keras, if that is not `name`
    exporter: str = TRACING
    opset: int = 17


IMAGE_299, KERAS_224, KERAS_299 = (3, 299, 299), (224, 224, 3), (299, 299, 3)

MODELS = {
    model.name: model
    for model in (
        Model("resnet50", "ResNet-50"),
        Model("resnext50_32x4d", "ResNeXt-50", opset=15),
        Model("vgg16", "VGG-16", exporter=DYNAMO, opset=18),
        Model("densenet121", "DenseNet-121", opset=13),
        Model("inception_v3", "Inception-v3", IMAGE_299, opset=14),
        Model("squeezenet1_1", "SqueezeNet 1.1", opset=11),
        Model("mobilenet_v2", "MobileNet-v2", exporter=DYNAMO, opset=21),
        Model("mobilenet_v3_large", "MobileNet-v3 large", opset=13),
        Model("efficientnet_b0", "EfficientNet-B0", exporter=DYNAMO, opset=20),
        Model("regnet_y_800mf", "RegNetY-800MF", opset=19),
        Model("shufflenet_v2_x1_0", "ShuffleNet-v2", opset=12),
        Model("convnext_tiny", "ConvNeXt-T", opset=16),
        # A seeded backbone amplifies rounding so much that the baselines differ by 1.7e-4.
        Model("deeplabv3_resnet50", "DeepLabV3", checkpoint="timm/resnet50.a1_in1k", opset=18),
        Model("r3d_18", "R3D-18", (3, 16, 112, 112), exporter=DYNAMO, opset=23),
        Model("Xception", "Xception", KERAS_299, exporter=KERAS, opset=13),
        Model("EfficientNetV2B0", "EfficientNetV2-B0", KERAS_224, exporter=KERAS),
    )
}

# The two exporters spell these very differently, so the other one's is checked too, but not timed.
RESPELT = {
    name: Model(name, title, builder=builder, exporter=DYNAMO, opset=opset)
    for name, title, builder, opset in (
        ("shufflenet_dynamo", "ShuffleNet-v2", "shufflenet_v2_x1_0", 18),
        ("convnext_dynamo", "ConvNeXt-T", "convnext_tiny", 22),
        ("deeplab_dynamo", "DeepLabV3 on MobileNet-v3", "deeplabv3_mobilenet_v3_large", 20),
    )
}
EVERY_MODEL = MODELS | RESPELT


@dataclass(frozen=True)
class ImportedCase(Case):
    """It expects ONNX Runtime's logits, and its graph and weights are what `weft import` wrote."""

    @property
    def graph(self) -> Path:
        return self.model_file("yaml")


def get_case(name: str, batch: int, directory: Path) -> Case:
    return ImportedCase(EVERY_MODEL[name], batch, directory)
