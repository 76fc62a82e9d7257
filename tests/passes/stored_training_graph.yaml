# The graph of stored_training_*.yaml. One filter is shared, and the loss does not depend on another.
weft: 1
inputs:
  x: {shape: [2, 6, 6, 16]}
variables:
  shared: {shape: [16, 16, 3, 3], init: he_normal}
  pointwise: {shape: [1, 1, 16, 32], init: he_normal}
  unused: {shape: [1, 1, 16, 16], init: he_normal}
  scale: {shape: [16], init: ones}
  offset: {shape: [16], init: zeros}
  mean: {shape: [16], init: zeros}
  variance: {shape: [16], init: ones}
nodes:
  - {name: first, op: Conv2D, inputs: [x, shared], padding: SAME, filter_format: OIHW}
  - {name: second, op: Conv2D, inputs: [first, shared], padding: SAME, filter_format: OIHW}
  - {name: norm, op: FusedBatchNormV3, inputs: [second, scale, offset, mean, variance],
     is_training: auto, exponential_avg_factor: 0.1}
  - {name: third, op: Conv2D, inputs: [norm, pointwise], padding: SAME}
  - {name: side, op: Conv2D, inputs: [x, unused], padding: SAME}
  - {name: y, op: Tanh, inputs: [third]}
  - {name: loss, op: Mean, inputs: [y, [0, 1, 2, 3]]}
outputs: [y, side]
train: {loss: loss, optimizer: momentum, learning_rate: 0.5}
