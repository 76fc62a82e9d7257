# Max and average pooling over time and space, forward and backward.
# The max pool hands its gradient a workspace that says where each maximum was. The average's
# gradient needs only a shape.
#
#   weft plan graphs/pool3d.yaml --dim batch=4
weft: 1
name: pool3d

x-attributes:
  - &overlapping {ksize: 3, strides: 2, padding: SAME}
  - &halving {ksize: 2, strides: 2, padding: VALID}

inputs:
  clip: {shape: [batch, 16, 56, 56, 32]}
  average_grad: {shape: [batch, 4, 14, 14, 32]}

nodes:
  - {name: maximum, op: MaxPool3D, <<: *overlapping, inputs: [clip]}
  - {name: average, op: AvgPool3D, <<: *halving, inputs: [maximum]}

  - {name: maximum_grad, op: AvgPool3DGrad, <<: *halving,
     inputs: [[batch, 8, 28, 28, 32], average_grad]}
  - {name: clip_grad, op: MaxPool3DGrad, <<: *overlapping, inputs: [clip, maximum, maximum_grad]}

outputs: [average, clip_grad]
