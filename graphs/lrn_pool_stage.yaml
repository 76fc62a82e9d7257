# A stage like AlexNet's first, forward and backward, with the gradient ops written out.
# The plan pairs `norm` and `pool` with their gradients by workspace edges, so that what the forward
# op found is not computed again. With `--fetch pool` there is no gradient, and no workspace.
#
#   weft plan graphs/lrn_pool_stage.yaml --dim batch=16
weft: 1
name: lrn_pool_stage

# A gradient has the attributes of its forward op.
x-attributes:
  - &conv {strides: 4, padding: VALID}
  - &norm {depth_radius: 2, bias: 1, alpha: 2.0e-5, beta: 0.75}
  - &pool {ksize: 3, strides: 2, padding: VALID}

inputs:
  image: {shape: [batch, 227, 227, 3], pixels: {mean: 0, std: 1}}
  pool_grad: {shape: [batch, 27, 27, 96]}

variables:
  filter: {shape: [11, 11, 3, 96], init: he_normal}

nodes:
  - {name: conv, op: Conv2D, <<: *conv, inputs: [image, filter]}
  - {name: norm, op: LRN, <<: *norm, inputs: [conv]}
  - {name: pool, op: MaxPool, <<: *pool, inputs: [norm]}

  - {name: norm_grad, op: MaxPoolGrad, <<: *pool, inputs: [norm, pool, pool_grad]}
  - {name: conv_grad, op: LRNGrad, <<: *norm, inputs: [norm_grad, conv, norm]}
  - {name: image_grad, op: Conv2DBackpropInput, <<: *conv,
     inputs: [[batch, 227, 227, 3], filter, conv_grad]}

outputs: [pool, image_grad]
