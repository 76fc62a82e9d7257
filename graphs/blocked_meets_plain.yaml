# A blocked tensor with two plain readers. The convolution writes its 32 channels in blocks, which
# neither Softmax nor Reshape can read. The plan converts `conv` once, and both read that copy.
#
#   weft plan graphs/blocked_meets_plain.yaml --layout blocked
weft: 1
name: blocked_meets_plain

inputs:
  features: {shape: [batch, 14, 14, 16]}

variables:
  filter: {shape: [3, 3, 16, 32], init: he_normal}
  dense: {shape: [6272, 10], init: glorot_uniform}

nodes:
  - {name: conv, op: Conv2D, inputs: [features, filter], padding: SAME}

  - {name: pixel_classes, op: Softmax, inputs: [conv]}

  - {name: flat, op: Reshape, inputs: [conv, [batch, 6272]]}
  - {name: logits, op: MatMul, inputs: [flat, dense]}

outputs: [pixel_classes, logits]
