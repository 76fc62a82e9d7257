# AlexNet with local response normalization and without groups. LRN works on the last axis, so this
# graph and its `image` are channels-last. The weights are still in PyTorch's order.
#
#   weft bench graphs/alexnet.yaml --dim batch=16
weft: 1
name: alexnet

x-ops:
  - &conv {op: Conv2D, filter_format: OIHW, padding: SAME}
  - &pool {op: MaxPool, ksize: 3, strides: 2, padding: VALID}
  # PyTorch and Caffe divide alpha by the window's size: this is their size 5 and alpha 1e-4.
  - &lrn {op: LRN, depth_radius: 2, bias: 1, alpha: 2.0e-5, beta: 0.75}

inputs:
  image:
    shape: [batch, 227, 227, 3]
    pixels: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], resize: 256}

variables:
  # 96 channels at 55x55
  conv1.weight: {shape: [96, 3, 11, 11], init: he_normal}
  conv1.bias: {shape: [96], init: zeros}

  # 256 channels at 27x27
  conv2.weight: {shape: [256, 96, 5, 5], init: he_normal}
  conv2.bias: {shape: [256], init: zeros}

  # 384 channels at 13x13
  conv3.weight: {shape: [384, 256, 3, 3], init: he_normal}
  conv3.bias: {shape: [384], init: zeros}

  # 384 channels at 13x13
  conv4.weight: {shape: [384, 384, 3, 3], init: he_normal}
  conv4.bias: {shape: [384], init: zeros}

  # 256 channels at 13x13
  conv5.weight: {shape: [256, 384, 3, 3], init: he_normal}
  conv5.bias: {shape: [256], init: zeros}

  # Classifier
  fc6.weight: {shape: [4096, 9216], init: he_normal}
  fc6.bias: {shape: [4096], init: zeros}
  fc7.weight: {shape: [4096, 4096], init: he_normal}
  fc7.bias: {shape: [4096], init: zeros}
  fc8.weight: {shape: [1000, 4096], init: glorot_uniform}
  fc8.bias: {shape: [1000], init: zeros}

nodes:
  # 96 channels at 55x55
  - {name: conv1, <<: *conv, strides: 4, padding: VALID, inputs: [image, conv1.weight]}
  - {name: conv1.biased, op: BiasAdd, inputs: [conv1, conv1.bias]}
  - {name: relu1, op: Relu, inputs: [conv1.biased]}
  - {name: norm1, <<: *lrn, inputs: [relu1]}
  - {name: pool1, <<: *pool, inputs: [norm1]}

  # 256 channels at 27x27
  - {name: conv2, <<: *conv, inputs: [pool1, conv2.weight]}
  - {name: conv2.biased, op: BiasAdd, inputs: [conv2, conv2.bias]}
  - {name: relu2, op: Relu, inputs: [conv2.biased]}
  - {name: norm2, <<: *lrn, inputs: [relu2]}
  - {name: pool2, <<: *pool, inputs: [norm2]}

  # 384 channels at 13x13
  - {name: conv3, <<: *conv, inputs: [pool2, conv3.weight]}
  - {name: conv3.biased, op: BiasAdd, inputs: [conv3, conv3.bias]}
  - {name: relu3, op: Relu, inputs: [conv3.biased]}

  # 384 channels at 13x13
  - {name: conv4, <<: *conv, inputs: [relu3, conv4.weight]}
  - {name: conv4.biased, op: BiasAdd, inputs: [conv4, conv4.bias]}
  - {name: relu4, op: Relu, inputs: [conv4.biased]}

  # 256 channels at 13x13
  - {name: conv5, <<: *conv, inputs: [relu4, conv5.weight]}
  - {name: conv5.biased, op: BiasAdd, inputs: [conv5, conv5.bias]}
  - {name: relu5, op: Relu, inputs: [conv5.biased]}
  - {name: pool5, <<: *pool, inputs: [relu5]}

  # Classifier. PyTorch flattens channels-first, and fc6's columns are in that order.
  - {name: planes, op: Transpose, inputs: [pool5, [0, 3, 1, 2]]}
  - {name: flat, op: Reshape, inputs: [planes, [batch, 9216]]}
  - {name: fc6, op: MatMul, transpose_b: true, inputs: [flat, fc6.weight]}
  - {name: fc6.biased, op: BiasAdd, inputs: [fc6, fc6.bias]}
  - {name: relu6, op: Relu, inputs: [fc6.biased]}
  - {name: fc7, op: MatMul, transpose_b: true, inputs: [relu6, fc7.weight]}
  - {name: fc7.biased, op: BiasAdd, inputs: [fc7, fc7.bias]}
  - {name: relu7, op: Relu, inputs: [fc7.biased]}
  - {name: fc8, op: MatMul, transpose_b: true, inputs: [relu7, fc8.weight]}
  - {name: logits, op: BiasAdd, inputs: [fc8, fc8.bias]}

outputs: [logits]
