# A plan as weft 0.1.0 saved it. Every later release must run it, so it is never made again.
weft: 1
plan:
  stage: placed
  mode: inference
  sizes: {batch: 1}
  made_for: weft 0.1.0; avx2; 1 thread; caches 32K 512K 32768K
  done: [shapes, gradients, update, prune, fold, prune, fuse, prune, workspace, recompute, offer, layout, convert, schedule, place, memory]
inputs:
  x: {shape: [batch, 12, 12, 16]}
constants:
  w1: {shape: [3, 3, 16, 16], fans: [144, 144]}
  w2: {shape: [3, 3, 16, 16], fans: [144, 144]}
  w3: {shape: [3, 3, 16, 16], fans: [144, 144]}
  w4: {shape: [576, 10], fans: [576, 10]}
  scale: {shape: [16]}
  offset: {shape: [16]}
  mean: {shape: [16]}
  variance: {shape: [16]}
  norm/literal: {shape: [], dtype: float32, value: [0.0001]}
  wide/literal_4: {shape: [4], dtype: int64, value: [3, 3, 16, 16]}
  wide/literal_2: {shape: [2], dtype: int64, value: [1, 16]}
  wide/literal: {shape: [4], dtype: int64, value: [1, 16, 1, 1]}
  wide/literal_3: {shape: [4], dtype: int64, value: [9, 16, 1, 16]}
  again/literal: {shape: [], dtype: float32, value: [0.0001]}
  flat/input 1: {shape: [2], dtype: int64, value: [1, -1]}
  slope/literal: {shape: [], dtype: float32, value: [1.0]}
  slope/literal_2: {shape: [4], dtype: int64, value: [1, 12, 12, 16]}
  peak/MaxPoolGrad/literal: {shape: [0], dtype: float32, value: []}
variables: {}
nodes:
- {name: norm/AddV2, op: AddV2, inputs: [variance, norm/literal], kernel: map, layout: plain, info: {shape: [16], at_load: true}}
- {name: norm/Sqrt, op: Sqrt, inputs: [norm/AddV2], kernel: map, layout: plain, info: {shape: [16], at_load: true}}
- {name: norm/RealDiv, op: RealDiv, inputs: [scale, norm/Sqrt], kernel: map, layout: plain, info: {shape: [16], at_load: true}}
- {name: norm/Mul, op: Mul, inputs: [mean, norm/RealDiv], kernel: map, layout: plain, info: {shape: [16], at_load: true}}
- {name: norm/Sub, op: Sub, inputs: [offset, norm/Mul], kernel: map, layout: plain, info: {shape: [16], at_load: true}}
- {name: wide/Reshape, op: Reshape, inputs: [norm/RealDiv, wide/literal], kernel: view, layout: plain, info: {shape: [1, 16, 1, 1], at_load: true}}
- {name: wide/Reshape_2, op: Reshape, inputs: [wide/Reshape, wide/literal_2], kernel: view, layout: plain, info: {shape: [1, 16], at_load: true}}
- {name: wide/Reshape_3, op: Reshape, inputs: [w1, wide/literal_3], kernel: view, layout: plain, info: {shape: [9, 16, 1, 16], at_load: true}}
- {name: wide/Mul, op: Mul, inputs: [wide/Reshape_3, wide/Reshape_2], kernel: map, layout: plain, info: {shape: [9, 16, 1, 16], at_load: true}}
- {name: wide/Reshape_4, op: Reshape, inputs: [wide/Mul, wide/literal_4], kernel: view, layout: plain, info: {shape: [3, 3, 16, 16], at_load: true}}
- {name: wide/Reshape_4/PackFilter, op: PackFilter, inputs: [wide/Reshape_4], kernel: pack, layout: packed, info: {shape: [3, 3, 16, 16], at_load: true}}
- {name: w2/PackFilter, op: PackFilter, inputs: [w2], kernel: onednn, layout: packed, info: {shape: [3, 3, 16, 16], at_load: true}}
- {name: again/AddV2, op: AddV2, inputs: [variance, again/literal], kernel: map, layout: plain, info: {shape: [16], at_load: true}}
- {name: again/Sqrt, op: Sqrt, inputs: [again/AddV2], kernel: map, layout: plain, info: {shape: [16], at_load: true}}
- {name: again/RealDiv, op: RealDiv, inputs: [scale, again/Sqrt], kernel: map, layout: plain, info: {shape: [16], at_load: true}}
- {name: w3/PackFilter, op: PackFilter, inputs: [w3], kernel: pack, layout: packed, info: {shape: [3, 3, 16, 16], at_load: true}}
- {name: w4/PackFilter, op: PackFilter, inputs: [w4], kernel: pack, layout: packed, info: {shape: [576, 10], at_load: true}}
- {name: slope/BroadcastTo, op: BroadcastTo, inputs: [slope/literal, slope/literal_2], kernel: copy, layout: plain, backward: true, info: {shape: [1, 12, 12, 16], at_load: true}}
- {name: wide, op: Conv2D, inputs: [x, wide/Reshape_4/PackFilter, norm/Sub, x], fused: [bias, add, Relu], kernel: 'winograd:6sx4', layout: nhwc, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], info: {shape: [1, 12, 12, 16], step: 0, offset: 71296}}
- {name: wide/Convert, op: Convert, inputs: [wide], kernel: onednn, layout: nChw8c, info: {shape: [1, 12, 12, 16], step: 1, offset: 0}}
- {name: blocked, op: Conv2D, inputs: [wide/Convert, w2/PackFilter], kernel: onednn, layout: nChw8c, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], may_stream: true, info: {shape: [1, 12, 12, 16], step: 2, offset: 28032}}
- {name: lrn, op: LRN, inputs: [blocked], kernel: lrn, layout: nChw8c, info: {shape: [1, 12, 12, 16], step: 3, within: blocked, offset: 0}}
- {name: lrn/Convert, op: Convert, inputs: [lrn], kernel: onednn, layout: nhwc, info: {shape: [1, 12, 12, 16], step: 4, offset: 80512}}
- {name: again, op: Normalize, inputs: [lrn/Convert, mean, again/RealDiv, offset], kernel: map, layout: nhwc, info: {shape: [1, 12, 12, 16], step: 5, offset: 89728}}
- {name: head, op: Conv2D, inputs: [again, w3/PackFilter], kernel: 'winograd:6sx4', layout: streamed, strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], may_stream: true, info: {shape: [1, 12, 12, 16], step: 6}}
- {name: pool, op: MaxPool, inputs: [head], kernel: chained, layout: nhwc, ksize: [1, 2, 2, 1], strides: [1, 2, 2, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 0, 0, 0], info: {shape: [1, 6, 6, 16], step: 6, offset: 98944}}
- {name: flat, op: Reshape, inputs: [pool, flat/input 1], kernel: view, layout: plain, info: {shape: [1, 576], step: 7, within: pool, offset: 0}}
- {name: logits, op: MatMul, inputs: [flat, w4/PackFilter], kernel: dense, layout: plain, info: {shape: [1, 10], step: 8, offset: 89728}}
- {name: peak, op: MaxPool, inputs: [wide], kernel: pool, layout: [nhwc, nhwc], workspace: true, ksize: [1, 3, 3, 1], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], info: {shape: [1, 12, 12, 16], step: 9, offset: 0}}
- {name: peak/MaxPoolGrad, op: MaxPoolGrad, inputs: [peak/MaxPoolGrad/literal, peak/MaxPoolGrad/literal, slope/BroadcastTo, 'peak:1'], kernel: pool, layout: nhwc, workspace: true, ksize: [1, 3, 3, 1], strides: [1, 1, 1, 1], dilations: [1, 1, 1, 1], padding: EXPLICIT, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0], backward: true, info: {shape: [1, 12, 12, 16], step: 10, offset: 0}}
outputs: {logits: logits, lrn: lrn/Convert, slope: peak/MaxPoolGrad}
