# U-Net for two-class segmentation: five levels of 32 to 512 channels, each with two rounds of
# convolution, batch norm and ReLU. On the way up, each level joins its twin from the way down.
#
#   weft bench graphs/unet.yaml
weft: 1
name: unet

x-ops:
  - &conv1x1 {op: Conv2D, data_format: NCHW, filter_format: OIHW, padding: VALID}
  - &conv3x3 {<<: *conv1x1, padding: 1}
  # A transposed convolution is a convolution's input gradient.
  - &upsample {<<: *conv1x1, op: Conv2DBackpropInput, strides: 2}
  - &norm {op: FusedBatchNormV3, data_format: NCHW, is_training: auto, epsilon: 1.0e-5,
           exponential_avg_factor: 0.1}
  - &bias {op: BiasAdd, data_format: NCHW}
  - &pool {op: MaxPool, data_format: NCHW, ksize: 2, strides: 2, padding: VALID}

x-vectors:
  - [&zeros32 {shape: [32], init: zeros}, &ones32 {shape: [32], init: ones}]
  - [&zeros64 {shape: [64], init: zeros}, &ones64 {shape: [64], init: ones}]
  - [&zeros128 {shape: [128], init: zeros}, &ones128 {shape: [128], init: ones}]
  - [&zeros256 {shape: [256], init: zeros}, &ones256 {shape: [256], init: ones}]
  - [&zeros512 {shape: [512], init: zeros}, &ones512 {shape: [512], init: ones}]

inputs:
  image: {shape: [batch, 3, 256, 256], pixels: {mean: 0, std: 1}}

variables:
  # Down: 32 channels at 256x256
  down.0.conv1.weight: {shape: [32, 3, 3, 3], init: he_normal}
  down.0.bn1.weight: *ones32
  down.0.bn1.bias: *zeros32
  down.0.bn1.running_mean: *zeros32
  down.0.bn1.running_var: *ones32
  down.0.conv2.weight: {shape: [32, 32, 3, 3], init: he_normal}
  down.0.bn2.weight: *ones32
  down.0.bn2.bias: *zeros32
  down.0.bn2.running_mean: *zeros32
  down.0.bn2.running_var: *ones32

  # Down: 64 channels at 128x128
  down.1.conv1.weight: {shape: [64, 32, 3, 3], init: he_normal}
  down.1.bn1.weight: *ones64
  down.1.bn1.bias: *zeros64
  down.1.bn1.running_mean: *zeros64
  down.1.bn1.running_var: *ones64
  down.1.conv2.weight: {shape: [64, 64, 3, 3], init: he_normal}
  down.1.bn2.weight: *ones64
  down.1.bn2.bias: *zeros64
  down.1.bn2.running_mean: *zeros64
  down.1.bn2.running_var: *ones64

  # Down: 128 channels at 64x64
  down.2.conv1.weight: {shape: [128, 64, 3, 3], init: he_normal}
  down.2.bn1.weight: *ones128
  down.2.bn1.bias: *zeros128
  down.2.bn1.running_mean: *zeros128
  down.2.bn1.running_var: *ones128
  down.2.conv2.weight: {shape: [128, 128, 3, 3], init: he_normal}
  down.2.bn2.weight: *ones128
  down.2.bn2.bias: *zeros128
  down.2.bn2.running_mean: *zeros128
  down.2.bn2.running_var: *ones128

  # Down: 256 channels at 32x32
  down.3.conv1.weight: {shape: [256, 128, 3, 3], init: he_normal}
  down.3.bn1.weight: *ones256
  down.3.bn1.bias: *zeros256
  down.3.bn1.running_mean: *zeros256
  down.3.bn1.running_var: *ones256
  down.3.conv2.weight: {shape: [256, 256, 3, 3], init: he_normal}
  down.3.bn2.weight: *ones256
  down.3.bn2.bias: *zeros256
  down.3.bn2.running_mean: *zeros256
  down.3.bn2.running_var: *ones256

  # Down: 512 channels at 16x16
  down.4.conv1.weight: {shape: [512, 256, 3, 3], init: he_normal}
  down.4.bn1.weight: *ones512
  down.4.bn1.bias: *zeros512
  down.4.bn1.running_mean: *zeros512
  down.4.bn1.running_var: *ones512
  down.4.conv2.weight: {shape: [512, 512, 3, 3], init: he_normal}
  down.4.bn2.weight: *ones512
  down.4.bn2.bias: *zeros512
  down.4.bn2.running_mean: *zeros512
  down.4.bn2.running_var: *ones512

  # Up: 256 channels at 32x32
  upsample.0.weight: {shape: [512, 256, 2, 2], init: he_normal}
  upsample.0.bias: {shape: [256], init: zeros}
  up.0.conv1.weight: {shape: [256, 512, 3, 3], init: he_normal}
  up.0.bn1.weight: *ones256
  up.0.bn1.bias: *zeros256
  up.0.bn1.running_mean: *zeros256
  up.0.bn1.running_var: *ones256
  up.0.conv2.weight: {shape: [256, 256, 3, 3], init: he_normal}
  up.0.bn2.weight: *ones256
  up.0.bn2.bias: *zeros256
  up.0.bn2.running_mean: *zeros256
  up.0.bn2.running_var: *ones256

  # Up: 128 channels at 64x64
  upsample.1.weight: {shape: [256, 128, 2, 2], init: he_normal}
  upsample.1.bias: {shape: [128], init: zeros}
  up.1.conv1.weight: {shape: [128, 256, 3, 3], init: he_normal}
  up.1.bn1.weight: *ones128
  up.1.bn1.bias: *zeros128
  up.1.bn1.running_mean: *zeros128
  up.1.bn1.running_var: *ones128
  up.1.conv2.weight: {shape: [128, 128, 3, 3], init: he_normal}
  up.1.bn2.weight: *ones128
  up.1.bn2.bias: *zeros128
  up.1.bn2.running_mean: *zeros128
  up.1.bn2.running_var: *ones128

  # Up: 64 channels at 128x128
  upsample.2.weight: {shape: [128, 64, 2, 2], init: he_normal}
  upsample.2.bias: {shape: [64], init: zeros}
  up.2.conv1.weight: {shape: [64, 128, 3, 3], init: he_normal}
  up.2.bn1.weight: *ones64
  up.2.bn1.bias: *zeros64
  up.2.bn1.running_mean: *zeros64
  up.2.bn1.running_var: *ones64
  up.2.conv2.weight: {shape: [64, 64, 3, 3], init: he_normal}
  up.2.bn2.weight: *ones64
  up.2.bn2.bias: *zeros64
  up.2.bn2.running_mean: *zeros64
  up.2.bn2.running_var: *ones64

  # Up: 32 channels at 256x256
  upsample.3.weight: {shape: [64, 32, 2, 2], init: he_normal}
  upsample.3.bias: {shape: [32], init: zeros}
  up.3.conv1.weight: {shape: [32, 64, 3, 3], init: he_normal}
  up.3.bn1.weight: *ones32
  up.3.bn1.bias: *zeros32
  up.3.bn1.running_mean: *zeros32
  up.3.bn1.running_var: *ones32
  up.3.conv2.weight: {shape: [32, 32, 3, 3], init: he_normal}
  up.3.bn2.weight: *ones32
  up.3.bn2.bias: *zeros32
  up.3.bn2.running_mean: *zeros32
  up.3.bn2.running_var: *ones32

  # Two scores for each pixel
  head.weight: {shape: [2, 32, 1, 1], init: he_normal}
  head.bias: {shape: [2], init: zeros}

nodes:
  # Down: 32 channels at 256x256
  - {name: down.0.conv1, <<: *conv3x3, inputs: [image, down.0.conv1.weight]}
  - {name: down.0.bn1, <<: *norm,
     inputs: [down.0.conv1, down.0.bn1.weight, down.0.bn1.bias, down.0.bn1.running_mean,
              down.0.bn1.running_var]}
  - {name: down.0.relu1, op: Relu, inputs: [down.0.bn1]}
  - {name: down.0.conv2, <<: *conv3x3, inputs: [down.0.relu1, down.0.conv2.weight]}
  - {name: down.0.bn2, <<: *norm,
     inputs: [down.0.conv2, down.0.bn2.weight, down.0.bn2.bias, down.0.bn2.running_mean,
              down.0.bn2.running_var]}
  - {name: down.0.relu2, op: Relu, inputs: [down.0.bn2]}

  # Down: 64 channels at 128x128
  - {name: down.1.pool, <<: *pool, inputs: [down.0.relu2]}
  - {name: down.1.conv1, <<: *conv3x3, inputs: [down.1.pool, down.1.conv1.weight]}
  - {name: down.1.bn1, <<: *norm,
     inputs: [down.1.conv1, down.1.bn1.weight, down.1.bn1.bias, down.1.bn1.running_mean,
              down.1.bn1.running_var]}
  - {name: down.1.relu1, op: Relu, inputs: [down.1.bn1]}
  - {name: down.1.conv2, <<: *conv3x3, inputs: [down.1.relu1, down.1.conv2.weight]}
  - {name: down.1.bn2, <<: *norm,
     inputs: [down.1.conv2, down.1.bn2.weight, down.1.bn2.bias, down.1.bn2.running_mean,
              down.1.bn2.running_var]}
  - {name: down.1.relu2, op: Relu, inputs: [down.1.bn2]}

  # Down: 128 channels at 64x64
  - {name: down.2.pool, <<: *pool, inputs: [down.1.relu2]}
  - {name: down.2.conv1, <<: *conv3x3, inputs: [down.2.pool, down.2.conv1.weight]}
  - {name: down.2.bn1, <<: *norm,
     inputs: [down.2.conv1, down.2.bn1.weight, down.2.bn1.bias, down.2.bn1.running_mean,
              down.2.bn1.running_var]}
  - {name: down.2.relu1, op: Relu, inputs: [down.2.bn1]}
  - {name: down.2.conv2, <<: *conv3x3, inputs: [down.2.relu1, down.2.conv2.weight]}
  - {name: down.2.bn2, <<: *norm,
     inputs: [down.2.conv2, down.2.bn2.weight, down.2.bn2.bias, down.2.bn2.running_mean,
              down.2.bn2.running_var]}
  - {name: down.2.relu2, op: Relu, inputs: [down.2.bn2]}

  # Down: 256 channels at 32x32
  - {name: down.3.pool, <<: *pool, inputs: [down.2.relu2]}
  - {name: down.3.conv1, <<: *conv3x3, inputs: [down.3.pool, down.3.conv1.weight]}
  - {name: down.3.bn1, <<: *norm,
     inputs: [down.3.conv1, down.3.bn1.weight, down.3.bn1.bias, down.3.bn1.running_mean,
              down.3.bn1.running_var]}
  - {name: down.3.relu1, op: Relu, inputs: [down.3.bn1]}
  - {name: down.3.conv2, <<: *conv3x3, inputs: [down.3.relu1, down.3.conv2.weight]}
  - {name: down.3.bn2, <<: *norm,
     inputs: [down.3.conv2, down.3.bn2.weight, down.3.bn2.bias, down.3.bn2.running_mean,
              down.3.bn2.running_var]}
  - {name: down.3.relu2, op: Relu, inputs: [down.3.bn2]}

  # Down: 512 channels at 16x16
  - {name: down.4.pool, <<: *pool, inputs: [down.3.relu2]}
  - {name: down.4.conv1, <<: *conv3x3, inputs: [down.4.pool, down.4.conv1.weight]}
  - {name: down.4.bn1, <<: *norm,
     inputs: [down.4.conv1, down.4.bn1.weight, down.4.bn1.bias, down.4.bn1.running_mean,
              down.4.bn1.running_var]}
  - {name: down.4.relu1, op: Relu, inputs: [down.4.bn1]}
  - {name: down.4.conv2, <<: *conv3x3, inputs: [down.4.relu1, down.4.conv2.weight]}
  - {name: down.4.bn2, <<: *norm,
     inputs: [down.4.conv2, down.4.bn2.weight, down.4.bn2.bias, down.4.bn2.running_mean,
              down.4.bn2.running_var]}
  - {name: down.4.relu2, op: Relu, inputs: [down.4.bn2]}

  # Up: 256 channels at 32x32
  - {name: upsample.0, <<: *upsample,
     inputs: [[batch, 256, 32, 32], upsample.0.weight, down.4.relu2]}
  - {name: upsample.0.biased, <<: *bias, inputs: [upsample.0, upsample.0.bias]}
  - {name: up.0.joined, op: ConcatV2, inputs: [down.3.relu2, upsample.0.biased, 1]}
  - {name: up.0.conv1, <<: *conv3x3, inputs: [up.0.joined, up.0.conv1.weight]}
  - {name: up.0.bn1, <<: *norm,
     inputs: [up.0.conv1, up.0.bn1.weight, up.0.bn1.bias, up.0.bn1.running_mean,
              up.0.bn1.running_var]}
  - {name: up.0.relu1, op: Relu, inputs: [up.0.bn1]}
  - {name: up.0.conv2, <<: *conv3x3, inputs: [up.0.relu1, up.0.conv2.weight]}
  - {name: up.0.bn2, <<: *norm,
     inputs: [up.0.conv2, up.0.bn2.weight, up.0.bn2.bias, up.0.bn2.running_mean,
              up.0.bn2.running_var]}
  - {name: up.0.relu2, op: Relu, inputs: [up.0.bn2]}

  # Up: 128 channels at 64x64
  - {name: upsample.1, <<: *upsample, inputs: [[batch, 128, 64, 64], upsample.1.weight, up.0.relu2]}
  - {name: upsample.1.biased, <<: *bias, inputs: [upsample.1, upsample.1.bias]}
  - {name: up.1.joined, op: ConcatV2, inputs: [down.2.relu2, upsample.1.biased, 1]}
  - {name: up.1.conv1, <<: *conv3x3, inputs: [up.1.joined, up.1.conv1.weight]}
  - {name: up.1.bn1, <<: *norm,
     inputs: [up.1.conv1, up.1.bn1.weight, up.1.bn1.bias, up.1.bn1.running_mean,
              up.1.bn1.running_var]}
  - {name: up.1.relu1, op: Relu, inputs: [up.1.bn1]}
  - {name: up.1.conv2, <<: *conv3x3, inputs: [up.1.relu1, up.1.conv2.weight]}
  - {name: up.1.bn2, <<: *norm,
     inputs: [up.1.conv2, up.1.bn2.weight, up.1.bn2.bias, up.1.bn2.running_mean,
              up.1.bn2.running_var]}
  - {name: up.1.relu2, op: Relu, inputs: [up.1.bn2]}

  # Up: 64 channels at 128x128
  - {name: upsample.2, <<: *upsample,
     inputs: [[batch, 64, 128, 128], upsample.2.weight, up.1.relu2]}
  - {name: upsample.2.biased, <<: *bias, inputs: [upsample.2, upsample.2.bias]}
  - {name: up.2.joined, op: ConcatV2, inputs: [down.1.relu2, upsample.2.biased, 1]}
  - {name: up.2.conv1, <<: *conv3x3, inputs: [up.2.joined, up.2.conv1.weight]}
  - {name: up.2.bn1, <<: *norm,
     inputs: [up.2.conv1, up.2.bn1.weight, up.2.bn1.bias, up.2.bn1.running_mean,
              up.2.bn1.running_var]}
  - {name: up.2.relu1, op: Relu, inputs: [up.2.bn1]}
  - {name: up.2.conv2, <<: *conv3x3, inputs: [up.2.relu1, up.2.conv2.weight]}
  - {name: up.2.bn2, <<: *norm,
     inputs: [up.2.conv2, up.2.bn2.weight, up.2.bn2.bias, up.2.bn2.running_mean,
              up.2.bn2.running_var]}
  - {name: up.2.relu2, op: Relu, inputs: [up.2.bn2]}

  # Up: 32 channels at 256x256
  - {name: upsample.3, <<: *upsample,
     inputs: [[batch, 32, 256, 256], upsample.3.weight, up.2.relu2]}
  - {name: upsample.3.biased, <<: *bias, inputs: [upsample.3, upsample.3.bias]}
  - {name: up.3.joined, op: ConcatV2, inputs: [down.0.relu2, upsample.3.biased, 1]}
  - {name: up.3.conv1, <<: *conv3x3, inputs: [up.3.joined, up.3.conv1.weight]}
  - {name: up.3.bn1, <<: *norm,
     inputs: [up.3.conv1, up.3.bn1.weight, up.3.bn1.bias, up.3.bn1.running_mean,
              up.3.bn1.running_var]}
  - {name: up.3.relu1, op: Relu, inputs: [up.3.bn1]}
  - {name: up.3.conv2, <<: *conv3x3, inputs: [up.3.relu1, up.3.conv2.weight]}
  - {name: up.3.bn2, <<: *norm,
     inputs: [up.3.conv2, up.3.bn2.weight, up.3.bn2.bias, up.3.bn2.running_mean,
              up.3.bn2.running_var]}
  - {name: up.3.relu2, op: Relu, inputs: [up.3.bn2]}

  # Two scores for each pixel
  - {name: head, <<: *conv1x1, inputs: [up.3.relu2, head.weight]}
  - {name: logits, <<: *bias, inputs: [head, head.bias]}

outputs: [logits]
