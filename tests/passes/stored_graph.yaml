# What stored_plan.yaml was made from.
weft: 1
inputs:
  x: {shape: [batch, 12, 12, 16]}
constants:
  w1: {shape: [3, 3, 16, 16]}
  w2: {shape: [3, 3, 16, 16]}
  w3: {shape: [3, 3, 16, 16]}
  w4: {shape: [576, 10]}
  scale: {shape: [16]}
  offset: {shape: [16]}
  mean: {shape: [16]}
  variance: {shape: [16]}
nodes:
  - {name: wide, op: Conv2D, inputs: [x, w1], padding: SAME, kernel: winograd}
  - {name: norm, op: FusedBatchNormV3, inputs: [wide, scale, offset, mean, variance], is_training: false}
  - {name: sum, op: Add, inputs: [norm, x]}
  - {name: relu, op: Relu, inputs: [sum]}
  - {name: blocked, op: Conv2D, inputs: [relu, w2], padding: SAME, layout: blocked}
  - {name: lrn, op: LRN, inputs: [blocked], layout: blocked}
  - {name: again, op: FusedBatchNormV3, inputs: [lrn, scale, offset, mean, variance], is_training: false}
  - {name: head, op: Conv2D, inputs: [again, w3], padding: SAME, layout: streamed}
  - {name: pool, op: MaxPool, inputs: [head], ksize: 2, strides: 2, padding: VALID}
  - {name: flat, op: Reshape, inputs: [pool, [batch, -1]]}
  - {name: logits, op: MatMul, inputs: [flat, w4]}
  - {name: peak, op: MaxPool, inputs: [relu], ksize: 3, padding: SAME}
  - {name: slope, op: Gradients, inputs: [peak, relu]}
outputs: [logits, lrn, slope]
