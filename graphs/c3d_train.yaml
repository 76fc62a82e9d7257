# C3D for training: c3d.yaml with a label, a loss and an optimizer.
# The two graphs read the same weights.
#
#   weft bench graphs/c3d_train.yaml --dim batch=2
weft: 1
name: c3d_train

x-ops:
  - &conv {op: Conv3D, data_format: NCDHW, filter_format: OIDHW, padding: SAME}
  - &bias {op: BiasAdd, data_format: NCDHW}
  - &pool {op: MaxPool3D, data_format: NCDHW, ksize: 2, strides: 2, padding: VALID}

inputs:
  clip: {shape: [batch, 3, 16, 112, 112]}
  label: {shape: [batch], dtype: int64}

variables:
  # 64 channels at 16x112x112
  conv1.weight: {shape: [64, 3, 3, 3, 3], init: he_normal}
  conv1.bias: {shape: [64], init: zeros}

  # 128 channels at 16x56x56
  conv2.weight: {shape: [128, 64, 3, 3, 3], init: he_normal}
  conv2.bias: {shape: [128], init: zeros}

  # 256 channels at 8x28x28
  conv3a.weight: {shape: [256, 128, 3, 3, 3], init: he_normal}
  conv3a.bias: {shape: [256], init: zeros}
  conv3b.weight: {shape: [256, 256, 3, 3, 3], init: he_normal}
  conv3b.bias: {shape: [256], init: zeros}

  # 512 channels at 4x14x14
  conv4a.weight: {shape: [512, 256, 3, 3, 3], init: he_normal}
  conv4a.bias: {shape: [512], init: zeros}
  conv4b.weight: {shape: [512, 512, 3, 3, 3], init: he_normal}
  conv4b.bias: {shape: [512], init: zeros}

  # 512 channels at 2x7x7
  conv5a.weight: {shape: [512, 512, 3, 3, 3], init: he_normal}
  conv5a.bias: {shape: [512], init: zeros}
  conv5b.weight: {shape: [512, 512, 3, 3, 3], init: he_normal}
  conv5b.bias: {shape: [512], init: zeros}

  # Classifier
  fc.weight: {shape: [101, 512], init: glorot_uniform}
  fc.bias: {shape: [101], init: zeros}

nodes:
  # 64 channels at 16x112x112
  - {name: conv1, <<: *conv, inputs: [clip, conv1.weight]}
  - {name: conv1.biased, <<: *bias, inputs: [conv1, conv1.bias]}
  - {name: relu1, op: Relu, inputs: [conv1.biased]}
  - {name: pool1, <<: *pool, ksize: [1, 2, 2], strides: [1, 2, 2], inputs: [relu1]}

  # 128 channels at 16x56x56
  - {name: conv2, <<: *conv, inputs: [pool1, conv2.weight]}
  - {name: conv2.biased, <<: *bias, inputs: [conv2, conv2.bias]}
  - {name: relu2, op: Relu, inputs: [conv2.biased]}
  - {name: pool2, <<: *pool, inputs: [relu2]}

  # 256 channels at 8x28x28
  - {name: conv3a, <<: *conv, inputs: [pool2, conv3a.weight]}
  - {name: conv3a.biased, <<: *bias, inputs: [conv3a, conv3a.bias]}
  - {name: relu3a, op: Relu, inputs: [conv3a.biased]}
  - {name: conv3b, <<: *conv, inputs: [relu3a, conv3b.weight]}
  - {name: conv3b.biased, <<: *bias, inputs: [conv3b, conv3b.bias]}
  - {name: relu3b, op: Relu, inputs: [conv3b.biased]}
  - {name: pool3, <<: *pool, inputs: [relu3b]}

  # 512 channels at 4x14x14
  - {name: conv4a, <<: *conv, inputs: [pool3, conv4a.weight]}
  - {name: conv4a.biased, <<: *bias, inputs: [conv4a, conv4a.bias]}
  - {name: relu4a, op: Relu, inputs: [conv4a.biased]}
  - {name: conv4b, <<: *conv, inputs: [relu4a, conv4b.weight]}
  - {name: conv4b.biased, <<: *bias, inputs: [conv4b, conv4b.bias]}
  - {name: relu4b, op: Relu, inputs: [conv4b.biased]}
  - {name: pool4, <<: *pool, inputs: [relu4b]}

  # 512 channels at 2x7x7
  - {name: conv5a, <<: *conv, inputs: [pool4, conv5a.weight]}
  - {name: conv5a.biased, <<: *bias, inputs: [conv5a, conv5a.bias]}
  - {name: relu5a, op: Relu, inputs: [conv5a.biased]}
  - {name: conv5b, <<: *conv, inputs: [relu5a, conv5b.weight]}
  - {name: conv5b.biased, <<: *bias, inputs: [conv5b, conv5b.bias]}
  - {name: relu5b, op: Relu, inputs: [conv5b.biased]}

  # Classifier
  - {name: avgpool, op: Mean, inputs: [relu5b, [2, 3, 4]]}
  - {name: fc, op: MatMul, transpose_b: true, inputs: [avgpool, fc.weight]}
  - {name: logits, op: BiasAdd, inputs: [fc, fc.bias]}

  # Loss
  - {name: losses, op: SparseSoftmaxCrossEntropyWithLogits, inputs: [logits, label]}
  - {name: loss, op: Mean, inputs: [losses, [0]]}

outputs: [logits]
train: {loss: loss, optimizer: momentum, learning_rate: 0.001, momentum: 0.9}
