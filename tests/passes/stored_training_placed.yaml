weft: 1
plan:
  stage: placed
  mode: training
  sizes: {}
  made_for: weft 0.3.0; avx2; 1 thread; caches 32K 512K 32768K
  done: [shapes, panels, gradients, update, prune, fold, prune, fuse, prune, workspace, recompute, norms, offer, layout, convert, schedule, place, memory]
  keeps: [shared, pointwise, unused, scale, offset, mean, variance, loss/NextRule, shared/ApplyGradient, pointwise/ApplyGradient, unused/ApplyGradient, scale/ApplyGradient, offset/ApplyGradient, mean/Assign, variance/Assign]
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
variables:
  shared: {shape: [16, 16, 3, 3], init: he_normal, fans: [144, 144], panels: 16, outputs_first: true}
  pointwise: {shape: [1, 1, 16, 32], init: he_normal, fans: [16, 32], panels: 16}
  unused: {shape: [1, 1, 16, 16], init: he_normal}
  scale: {shape: [16], init: ones}
  offset: {shape: [16], init: zeros}
  mean: {shape: [16], init: zeros}
  variance: {shape: [16], init: ones}
  train/steps: {shape: [], dtype: int64, init: zeros, state: true}
  train/momentum/shared: {shape: [16, 16, 3, 3], init: zeros, state: true, panels: 16, outputs_first: true}
  train/momentum/pointwise: {shape: [1, 1, 16, 32], init: zeros, state: true, panels: 16}
  train/momentum/unused: {shape: [1, 1, 16, 16], init: zeros, state: true}
  train/momentum/scale: {shape: [16], init: zeros, state: true}
  train/momentum/offset: {shape: [16], init: zeros, state: true}
nodes:
- {name: train/BroadcastTo, op: BroadcastTo, inputs: [train/literal, train/literal_2], kernel: copy, layout: plain, backward: true, info: {shape: [], at_load: true}}
- {name: loss/Reshape, op: Reshape, inputs: [train/BroadcastTo, loss/literal], kernel: view, layout: plain, backward: true, info: {shape: [1, 1, 1, 1], at_load: true}}
- {name: loss/Mul, op: Mul, inputs: [loss/Reshape, loss/literal_2], kernel: map, layout: plain, backward: true, info: {shape: [1, 1, 1, 1], at_load: true}}
- {name: loss/BroadcastTo, op: BroadcastTo, inputs: [loss/Mul, loss/literal_3], kernel: copy, layout: plain, backward: true, info: {shape: [2, 6, 6, 32], at_load: true}}
- {name: train/BroadcastTo_2, op: BroadcastTo, inputs: [train/literal_3, train/literal_4], kernel: copy, layout: plain, backward: true, info: {shape: [1, 1, 16, 16], at_load: true}}
- {name: first, op: Conv2D, inputs: [x, shared], kernel: direct, layout: nhwc, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, info: {shape: [2, 6, 6, 16], step: 0, offset: 89216}}
- {name: second, op: Conv2D, inputs: [first, shared], kernel: direct, layout: streamed, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, may_stream: true, info: {shape: [2, 6, 6, 16], step: 1}}
- {name: norm/Moments/MeasureBatch, op: MeasureBatch, inputs: [second, mean, variance], kernel: chained, layout: [nhwc, plain, plain, plain], exponential_avg_factor: 0.1, info: {shape: [2, 6, 6, 16], step: 1, offset: 93824}}
- {name: norm, op: NormalizeBatch, inputs: [norm/Moments/MeasureBatch, 'norm/Moments/MeasureBatch:1', scale, offset], kernel: norm, layout: nhwc, may_stream: true, info: {shape: [2, 6, 6, 16], step: 2, offset: 8448}}
- {name: third, op: Conv2D, inputs: [norm, pointwise], kernel: direct, layout: nhwc, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 0, 0, 0], may_stream: true, info: {shape: [2, 6, 6, 32], step: 3, offset: 29120}}
- {name: y, op: Tanh, inputs: [third], kernel: map, layout: nhwc, info: {shape: [2, 6, 6, 32], step: 4, within: third, offset: 0}}
- {name: loss, op: Mean, inputs: [y, loss/input 1], kernel: sum, layout: plain, info: {shape: [], step: 5, offset: 103040}}
- {name: loss/NextRule, op: NextRule, inputs: [loss, train/steps], kernel: update, layout: plain, info: {shape: [5], step: 6, offset: 103104}}
- {name: unused/ApplyGradient, op: ApplyGradient, inputs: [train/BroadcastTo_2, unused, loss/NextRule, train/momentum/unused], kernel: update, layout: plain, info: {shape: [], step: 7, offset: 103168}}
- {name: mean/Assign, op: Assign, inputs: ['norm/Moments/MeasureBatch:2', mean, loss/NextRule], kernel: update, layout: plain, info: {shape: [], step: 8, offset: 103232}}
- {name: variance/Assign, op: Assign, inputs: ['norm/Moments/MeasureBatch:3', variance, loss/NextRule], kernel: update, layout: plain, info: {shape: [], step: 9, offset: 103296}}
- {name: y/TanhGrad, op: TanhGrad, inputs: [y, loss/BroadcastTo], kernel: map, layout: nhwc, backward: true, info: {shape: [2, 6, 6, 32], step: 10, within: third, offset: 0}}
- {name: pointwise/PackFilter, op: PackFilter, inputs: [pointwise], kernel: pack, layout: packed, info: {shape: [2, 1, 1, 16, 16], step: 11, offset: 0}}
- {name: third/Conv2DBackpropInput, op: Conv2DBackpropInput, inputs: [third/literal, pointwise/PackFilter, y/TanhGrad], kernel: direct, layout: nhwc, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 0, 0, 0], backward: true, info: {shape: [2, 6, 6, 16], step: 12, offset: 38336}}
- {name: norm/NormalizeBatch_2, op: NormalizeBatch, inputs: [norm/Moments/MeasureBatch, 'norm/Moments/MeasureBatch:1', scale, offset], kernel: norm, layout: nhwc, backward: true, info: {shape: [2, 6, 6, 16], step: 13, offset: 42944}}
- {name: third/Conv2DBackpropFilter, op: Conv2DBackpropFilter, inputs: [norm/NormalizeBatch_2, third/literal_2, y/TanhGrad], kernel: direct, layout: plain, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 0, 0, 0], backward: true, info: {shape: [2, 1, 1, 16, 16], step: 14, offset: 47552}}
- {name: pointwise/ApplyGradient, op: ApplyGradient, inputs: [third/Conv2DBackpropFilter, pointwise, loss/NextRule, train/momentum/pointwise], kernel: update, layout: plain, info: {shape: [], step: 15, offset: 103360}}
- {name: norm/NormalizeBatchSums, op: NormalizeBatchSums, inputs: [norm/Moments/MeasureBatch, 'norm/Moments/MeasureBatch:1', third/Conv2DBackpropInput], kernel: norm, layout: [plain, plain, plain], reads: [nhwc, plain, nhwc], backward: true, info: {shape: [0], step: 16}}
- {name: norm/NormalizeBatchGrad, op: NormalizeBatchGrad, inputs: [norm/Moments/MeasureBatch, 'norm/Moments/MeasureBatch:1', third/Conv2DBackpropInput, scale, 'norm/NormalizeBatchSums:1', 'norm/NormalizeBatchSums:2'], kernel: norm, layout: nhwc, backward: true, info: {shape: [2, 6, 6, 16], step: 17, within: norm/Moments/MeasureBatch, offset: 0}}
- {name: scale/ApplyGradient, op: ApplyGradient, inputs: ['norm/NormalizeBatchSums:1', scale, loss/NextRule, train/momentum/scale], kernel: update, layout: plain, info: {shape: [], step: 18, offset: 103424}}
- {name: offset/ApplyGradient, op: ApplyGradient, inputs: ['norm/NormalizeBatchSums:2', offset, loss/NextRule, train/momentum/offset], kernel: update, layout: plain, info: {shape: [], step: 19, offset: 103488}}
- {name: shared/PackFilter, op: PackFilter, inputs: [shared], kernel: pack, layout: packed, info: {shape: [1, 3, 3, 16, 16], step: 20, offset: 0}}
- {name: second/Conv2DBackpropInput, op: Conv2DBackpropInput, inputs: [second/literal, shared/PackFilter, norm/NormalizeBatchGrad], kernel: direct, layout: nhwc, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, backward: true, info: {shape: [2, 6, 6, 16], step: 21, offset: 98432}}
- {name: second/Conv2DBackpropFilter, op: Conv2DBackpropFilter, inputs: [first, second/literal_2, norm/NormalizeBatchGrad], kernel: direct, layout: plain, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, backward: true, info: {shape: [1, 3, 3, 16, 16], step: 22, offset: 80000}}
- {name: first/Conv2DBackpropFilter, op: Conv2DBackpropFilter, inputs: [x, first/literal, second/Conv2DBackpropInput], kernel: direct, layout: plain, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], filter_format: OIHW, backward: true, info: {shape: [1, 3, 3, 16, 16], step: 23, offset: 89216}}
- {name: first/AddV2, op: AddV2, inputs: [second/Conv2DBackpropFilter, first/Conv2DBackpropFilter], kernel: map, layout: plain, backward: true, info: {shape: [1, 3, 3, 16, 16], step: 24, within: second/Conv2DBackpropFilter, offset: 0}}
- {name: shared/ApplyGradient, op: ApplyGradient, inputs: [first/AddV2, shared, loss/NextRule, train/momentum/shared], kernel: update, layout: plain, info: {shape: [], step: 25, offset: 89216}}
outputs: {loss: loss}
train: {loss: loss, optimizer: momentum, schedule: constant, learning_rate: 0.5, momentum: 0.9}
