# The demo: a classifier of handwritten digits, 8x8 pixels with values from 0 to 16.
# Its trained weights and ten samples that it was not trained on are beside this file.
#
#   weft run graphs/digits.yaml --inputs graphs/digits_samples.safetensors
weft: 1
name: digits
weights: digits.safetensors

inputs:
  image: {shape: [batch, 8, 8, 1], pixels: {mean: 0, std: 0.0625}}  # white ink on black
  label: {shape: [batch], dtype: int64}  # only the loss needs it

constants:
  scale: {value: [0.0625]}

variables:
  filter1: {shape: [3, 3, 1, 16], init: he_normal}
  bias1: {shape: [16], init: zeros}
  filter2: {shape: [3, 3, 16, 32], init: he_normal}
  bias2: {shape: [32], init: zeros}
  dense: {shape: [512, 10], init: glorot_uniform}
  bias3: {shape: [10], init: zeros}

nodes:
  - {name: scaled, op: Mul, inputs: [image, scale]}

  - {name: conv1, op: Conv2D, inputs: [scaled, filter1], padding: SAME}
  - {name: biased1, op: BiasAdd, inputs: [conv1, bias1]}
  - {name: relu1, op: Relu, inputs: [biased1]}

  - {name: conv2, op: Conv2D, inputs: [relu1, filter2], padding: SAME}
  - {name: biased2, op: BiasAdd, inputs: [conv2, bias2]}
  - {name: relu2, op: Relu, inputs: [biased2]}
  - {name: pool, op: MaxPool, inputs: [relu2], ksize: 2, strides: 2, padding: VALID}

  - {name: flat, op: Reshape, inputs: [pool, [-1, 512]]}
  - {name: scores, op: MatMul, inputs: [flat, dense]}
  - {name: logits, op: BiasAdd, inputs: [scores, bias3]}
  - {name: probabilities, op: Softmax, inputs: [logits]}

  - {name: losses, op: SparseSoftmaxCrossEntropyWithLogits, inputs: [logits, label]}
  - {name: loss, op: Mean, inputs: [losses, [0]]}

outputs: [logits, probabilities]
train: {loss: loss, optimizer: momentum, learning_rate: 0.1, momentum: 0.9, schedule: cosine}
