weft: 1
plan:
  stage: derived
  mode: training
  sizes: {}
  made_for: weft 0.3.0; avx2; 1 thread; caches 32K 512K 32768K
  done: [shapes, panels, gradients]
  keeps: [shared, {gradient: first/AddV2, of: shared}, pointwise, {gradient: third/Conv2DBackpropFilter, of: pointwise}, unused, {gradient: train/BroadcastTo_2, of: unused}, scale, {gradient: 'norm/NormalizeBatchSums:1', of: scale}, offset, {gradient: 'norm/NormalizeBatchSums:2', of: offset}, mean, {gradient: train/BroadcastTo_3, of: mean}, variance, {gradient: train/BroadcastTo_4, of: variance}, {next: 'norm/Moments:1', of: mean}, {next: 'norm/Moments:2', of: variance}]
inputs:
  x: {shape: [2, 6, 6, 16]}
constants:
  loss/input 1: {shape: [4], dtype: int64, value: [0, 1, 2, 3]}
  train/literal: {shape: [], dtype: float32, value: [1.0]}
  train/literal_2: {shape: [0], dtype: int64, value: []}
  loss/literal: {shape: [4], dtype: int64, value: [1]}
  loss/literal_2: {shape: [], dtype: float32, value: [0.00043402778]}
  loss/literal_3: {shape: [4], dtype: int64, value: [2, 6, 6, 32]}
  third/literal: {shape: [4], dtype: int64, value: [2, 6, 6, 16]}
  third/literal_2: {shape: [5], dtype: int64, value: [2, 1, 1, 16, 16]}
  second/literal: {shape: [4], dtype: int64, value: [2, 6, 6, 16]}
  second/literal_2: {shape: [5], dtype: int64, value: [1, 3, 3, 16, 16]}
  first/literal: {shape: [5], dtype: int64, value: [1, 3, 3, 16, 16]}
  train/literal_3: {shape: [], dtype: float32, value: [0.0]}
  train/literal_4: {shape: [4], dtype: int64, value: [1, 1, 16, 16]}
  train/literal_5: {shape: [], dtype: float32, value: [0.0]}
  train/literal_6: {shape: [1], dtype: int64, value: [16]}
  train/literal_7: {shape: [], dtype: float32, value: [0.0]}
  train/literal_8: {shape: [1], dtype: int64, value: [16]}
variables:
  shared: {shape: [16, 16, 3, 3], init: he_normal, fans: [144, 144], panels: 16, outputs_first: true}
  pointwise: {shape: [1, 1, 16, 32], init: he_normal, fans: [16, 32], panels: 16}
  unused: {shape: [1, 1, 16, 16], init: he_normal}
  scale: {shape: [16], init: ones}
  offset: {shape: [16], init: zeros}
  mean: {shape: [16], init: zeros}
  variance: {shape: [16], init: ones}
nodes:
- {name: first, op: Conv2D, inputs: [x, shared], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, info: {shape: [2, 6, 6, 16]}}
- {name: second, op: Conv2D, inputs: [first, shared], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, info: {shape: [2, 6, 6, 16]}}
- {name: norm/Moments, op: Moments, inputs: [second, mean, variance], exponential_avg_factor: 0.1, info: {shape: [48]}}
- {name: norm, op: NormalizeBatch, inputs: [second, norm/Moments, scale, offset], info: {shape: [2, 6, 6, 16]}}
- {name: third, op: Conv2D, inputs: [norm, pointwise], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 0, 0, 0], info: {shape: [2, 6, 6, 32]}}
- {name: y, op: Tanh, inputs: [third], info: {shape: [2, 6, 6, 32]}}
- {name: loss, op: Mean, inputs: [y, loss/input 1], info: {shape: []}}
- {name: train/BroadcastTo, op: BroadcastTo, inputs: [train/literal, train/literal_2], backward: true, info: {shape: [], at_load: true}}
- {name: loss/Reshape, op: Reshape, inputs: [train/BroadcastTo, loss/literal], backward: true, info: {shape: [1, 1, 1, 1], at_load: true}}
- {name: loss/Mul, op: Mul, inputs: [loss/Reshape, loss/literal_2], backward: true, info: {shape: [1, 1, 1, 1], at_load: true}}
- {name: loss/BroadcastTo, op: BroadcastTo, inputs: [loss/Mul, loss/literal_3], backward: true, info: {shape: [2, 6, 6, 32], at_load: true}}
- {name: y/TanhGrad, op: TanhGrad, inputs: [y, loss/BroadcastTo], backward: true, info: {shape: [2, 6, 6, 32]}}
- {name: third/Conv2DBackpropInput, op: Conv2DBackpropInput, inputs: [third/literal, pointwise, y/TanhGrad], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 0, 0, 0], backward: true, info: {shape: [2, 6, 6, 16]}}
- {name: third/Conv2DBackpropFilter, op: Conv2DBackpropFilter, inputs: [norm, third/literal_2, y/TanhGrad], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 0, 0, 0], backward: true, info: {shape: [2, 1, 1, 16, 16]}}
- {name: norm/NormalizeBatchSums, op: NormalizeBatchSums, inputs: [second, norm/Moments, third/Conv2DBackpropInput], backward: true, info: {shape: [0]}}
- {name: norm/NormalizeBatchGrad, op: NormalizeBatchGrad, inputs: [second, norm/Moments, third/Conv2DBackpropInput, scale, 'norm/NormalizeBatchSums:1', 'norm/NormalizeBatchSums:2'], backward: true, info: {shape: [2, 6, 6, 16]}}
- {name: second/Conv2DBackpropInput, op: Conv2DBackpropInput, inputs: [second/literal, shared, norm/NormalizeBatchGrad], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, backward: true, info: {shape: [2, 6, 6, 16]}}
- {name: second/Conv2DBackpropFilter, op: Conv2DBackpropFilter, inputs: [first, second/literal_2, norm/NormalizeBatchGrad], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, backward: true, info: {shape: [1, 3, 3, 16, 16]}}
- {name: first/Conv2DBackpropFilter, op: Conv2DBackpropFilter, inputs: [x, first/literal, second/Conv2DBackpropInput], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, backward: true, info: {shape: [1, 3, 3, 16, 16]}}
- {name: first/AddV2, op: AddV2, inputs: [second/Conv2DBackpropFilter, first/Conv2DBackpropFilter], backward: true, info: {shape: [1, 3, 3, 16, 16]}}
- {name: train/BroadcastTo_2, op: BroadcastTo, inputs: [train/literal_3, train/literal_4], backward: true, info: {shape: [1, 1, 16, 16], at_load: true}}
- {name: train/BroadcastTo_3, op: BroadcastTo, inputs: [train/literal_5, train/literal_6], backward: true, info: {shape: [16], at_load: true}}
- {name: train/BroadcastTo_4, op: BroadcastTo, inputs: [train/literal_7, train/literal_8], backward: true, info: {shape: [16], at_load: true}}
outputs: {loss: loss}
train: {loss: loss, optimizer: momentum, schedule: constant, learning_rate: 0.5, momentum: 0.9}
