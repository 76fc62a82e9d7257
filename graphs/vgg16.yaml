# VGG-16: thirteen 3x3 convolutions and three dense layers, with torchvision's weight names.
#
#   weft bench graphs/vgg16.yaml --dim batch=16
weft: 1
name: vgg16

x-ops:
  - &conv3x3 {op: Conv2D, data_format: NCHW, filter_format: OIHW, padding: SAME}
  - &bias {op: BiasAdd, data_format: NCHW}
  - &pool {op: MaxPool, data_format: NCHW, ksize: 2, strides: 2, padding: VALID}

inputs:
  image:
    shape: [batch, 3, 224, 224]
    pixels: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], resize: 256}

variables:
  # 64 channels at 224x224
  features.0.weight: {shape: [64, 3, 3, 3], init: he_normal}
  features.0.bias: {shape: [64], init: zeros}
  features.2.weight: {shape: [64, 64, 3, 3], init: he_normal}
  features.2.bias: {shape: [64], init: zeros}

  # 128 channels at 112x112
  features.5.weight: {shape: [128, 64, 3, 3], init: he_normal}
  features.5.bias: {shape: [128], init: zeros}
  features.7.weight: {shape: [128, 128, 3, 3], init: he_normal}
  features.7.bias: {shape: [128], init: zeros}

  # 256 channels at 56x56
  features.10.weight: {shape: [256, 128, 3, 3], init: he_normal}
  features.10.bias: {shape: [256], init: zeros}
  features.12.weight: {shape: [256, 256, 3, 3], init: he_normal}
  features.12.bias: {shape: [256], init: zeros}
  features.14.weight: {shape: [256, 256, 3, 3], init: he_normal}
  features.14.bias: {shape: [256], init: zeros}

  # 512 channels at 28x28
  features.17.weight: {shape: [512, 256, 3, 3], init: he_normal}
  features.17.bias: {shape: [512], init: zeros}
  features.19.weight: {shape: [512, 512, 3, 3], init: he_normal}
  features.19.bias: {shape: [512], init: zeros}
  features.21.weight: {shape: [512, 512, 3, 3], init: he_normal}
  features.21.bias: {shape: [512], init: zeros}

  # 512 channels at 14x14
  features.24.weight: {shape: [512, 512, 3, 3], init: he_normal}
  features.24.bias: {shape: [512], init: zeros}
  features.26.weight: {shape: [512, 512, 3, 3], init: he_normal}
  features.26.bias: {shape: [512], init: zeros}
  features.28.weight: {shape: [512, 512, 3, 3], init: he_normal}
  features.28.bias: {shape: [512], init: zeros}

  # Classifier
  classifier.0.weight: {shape: [4096, 25088], init: he_normal}
  classifier.0.bias: {shape: [4096], init: zeros}
  classifier.3.weight: {shape: [4096, 4096], init: he_normal}
  classifier.3.bias: {shape: [4096], init: zeros}
  classifier.6.weight: {shape: [1000, 4096], init: glorot_uniform}
  classifier.6.bias: {shape: [1000], init: zeros}

nodes:
  # 64 channels at 224x224
  - {name: features.0, <<: *conv3x3, inputs: [image, features.0.weight]}
  - {name: features.0.biased, <<: *bias, inputs: [features.0, features.0.bias]}
  - {name: features.0.relu, op: Relu, inputs: [features.0.biased]}
  - {name: features.2, <<: *conv3x3, inputs: [features.0.relu, features.2.weight]}
  - {name: features.2.biased, <<: *bias, inputs: [features.2, features.2.bias]}
  - {name: features.2.relu, op: Relu, inputs: [features.2.biased]}
  - {name: pool1, <<: *pool, inputs: [features.2.relu]}

  # 128 channels at 112x112
  - {name: features.5, <<: *conv3x3, inputs: [pool1, features.5.weight]}
  - {name: features.5.biased, <<: *bias, inputs: [features.5, features.5.bias]}
  - {name: features.5.relu, op: Relu, inputs: [features.5.biased]}
  - {name: features.7, <<: *conv3x3, inputs: [features.5.relu, features.7.weight]}
  - {name: features.7.biased, <<: *bias, inputs: [features.7, features.7.bias]}
  - {name: features.7.relu, op: Relu, inputs: [features.7.biased]}
  - {name: pool2, <<: *pool, inputs: [features.7.relu]}

  # 256 channels at 56x56
  - {name: features.10, <<: *conv3x3, inputs: [pool2, features.10.weight]}
  - {name: features.10.biased, <<: *bias, inputs: [features.10, features.10.bias]}
  - {name: features.10.relu, op: Relu, inputs: [features.10.biased]}
  - {name: features.12, <<: *conv3x3, inputs: [features.10.relu, features.12.weight]}
  - {name: features.12.biased, <<: *bias, inputs: [features.12, features.12.bias]}
  - {name: features.12.relu, op: Relu, inputs: [features.12.biased]}
  - {name: features.14, <<: *conv3x3, inputs: [features.12.relu, features.14.weight]}
  - {name: features.14.biased, <<: *bias, inputs: [features.14, features.14.bias]}
  - {name: features.14.relu, op: Relu, inputs: [features.14.biased]}
  - {name: pool3, <<: *pool, inputs: [features.14.relu]}

  # 512 channels at 28x28
  - {name: features.17, <<: *conv3x3, inputs: [pool3, features.17.weight]}
  - {name: features.17.biased, <<: *bias, inputs: [features.17, features.17.bias]}
  - {name: features.17.relu, op: Relu, inputs: [features.17.biased]}
  - {name: features.19, <<: *conv3x3, inputs: [features.17.relu, features.19.weight]}
  - {name: features.19.biased, <<: *bias, inputs: [features.19, features.19.bias]}
  - {name: features.19.relu, op: Relu, inputs: [features.19.biased]}
  - {name: features.21, <<: *conv3x3, inputs: [features.19.relu, features.21.weight]}
  - {name: features.21.biased, <<: *bias, inputs: [features.21, features.21.bias]}
  - {name: features.21.relu, op: Relu, inputs: [features.21.biased]}
  - {name: pool4, <<: *pool, inputs: [features.21.relu]}

  # 512 channels at 14x14
  - {name: features.24, <<: *conv3x3, inputs: [pool4, features.24.weight]}
  - {name: features.24.biased, <<: *bias, inputs: [features.24, features.24.bias]}
  - {name: features.24.relu, op: Relu, inputs: [features.24.biased]}
  - {name: features.26, <<: *conv3x3, inputs: [features.24.relu, features.26.weight]}
  - {name: features.26.biased, <<: *bias, inputs: [features.26, features.26.bias]}
  - {name: features.26.relu, op: Relu, inputs: [features.26.biased]}
  - {name: features.28, <<: *conv3x3, inputs: [features.26.relu, features.28.weight]}
  - {name: features.28.biased, <<: *bias, inputs: [features.28, features.28.bias]}
  - {name: features.28.relu, op: Relu, inputs: [features.28.biased]}
  - {name: pool5, <<: *pool, inputs: [features.28.relu]}

  # Classifier
  - {name: flat, op: Reshape, inputs: [pool5, [batch, 25088]]}
  - {name: classifier.0, op: MatMul, transpose_b: true, inputs: [flat, classifier.0.weight]}
  - {name: classifier.0.biased, op: BiasAdd, inputs: [classifier.0, classifier.0.bias]}
  - {name: classifier.0.relu, op: Relu, inputs: [classifier.0.biased]}
  - {name: classifier.3, op: MatMul, transpose_b: true,
     inputs: [classifier.0.relu, classifier.3.weight]}
  - {name: classifier.3.biased, op: BiasAdd, inputs: [classifier.3, classifier.3.bias]}
  - {name: classifier.3.relu, op: Relu, inputs: [classifier.3.biased]}
  - {name: classifier.6, op: MatMul, transpose_b: true,
     inputs: [classifier.3.relu, classifier.6.weight]}
  - {name: logits, op: BiasAdd, inputs: [classifier.6, classifier.6.bias]}

outputs: [logits]
