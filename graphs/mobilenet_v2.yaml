# MobileNet-v2, with torchvision's weight names. A block expands its input with a 1x1 convolution,
# filters each channel, projects back down, and adds the input where the shapes agree.
#
#   weft bench graphs/mobilenet_v2.yaml --dim batch=16
weft: 1
name: mobilenet_v2

x-ops:
  - &conv1x1 {op: Conv2D, data_format: NCHW, filter_format: OIHW, padding: VALID}
  - &conv3x3 {<<: *conv1x1, padding: 1}
  - &depthwise {<<: *conv3x3, op: DepthwiseConv2dNative}
  - &norm {op: FusedBatchNormV3, data_format: NCHW, is_training: auto, epsilon: 1.0e-5,
           exponential_avg_factor: 0.1}

x-vectors:
  - [&zeros16 {shape: [16], init: zeros}, &ones16 {shape: [16], init: ones}]
  - [&zeros24 {shape: [24], init: zeros}, &ones24 {shape: [24], init: ones}]
  - [&zeros32 {shape: [32], init: zeros}, &ones32 {shape: [32], init: ones}]
  - [&zeros64 {shape: [64], init: zeros}, &ones64 {shape: [64], init: ones}]
  - [&zeros96 {shape: [96], init: zeros}, &ones96 {shape: [96], init: ones}]
  - [&zeros144 {shape: [144], init: zeros}, &ones144 {shape: [144], init: ones}]
  - [&zeros160 {shape: [160], init: zeros}, &ones160 {shape: [160], init: ones}]
  - [&zeros192 {shape: [192], init: zeros}, &ones192 {shape: [192], init: ones}]
  - [&zeros320 {shape: [320], init: zeros}, &ones320 {shape: [320], init: ones}]
  - [&zeros384 {shape: [384], init: zeros}, &ones384 {shape: [384], init: ones}]
  - [&zeros576 {shape: [576], init: zeros}, &ones576 {shape: [576], init: ones}]
  - [&zeros960 {shape: [960], init: zeros}, &ones960 {shape: [960], init: ones}]
  - [&zeros1280 {shape: [1280], init: zeros}, &ones1280 {shape: [1280], init: ones}]

inputs:
  image:
    shape: [batch, 3, 224, 224]
    # For torchvision's default weights, IMAGENET1K_V2. IMAGENET1K_V1 needs `--resize 256`.
    pixels: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], resize: 232}

variables:
  # Stem: 32 channels at 112x112
  features.0.0.weight: {shape: [32, 3, 3, 3], init: he_normal}
  features.0.1.weight: *ones32
  features.0.1.bias: *zeros32
  features.0.1.running_mean: *zeros32
  features.0.1.running_var: *ones32

  # Block 1: 32 to 16 channels at 112x112
  features.1.conv.0.0.weight: {shape: [32, 1, 3, 3], init: he_normal}
  features.1.conv.0.1.weight: *ones32
  features.1.conv.0.1.bias: *zeros32
  features.1.conv.0.1.running_mean: *zeros32
  features.1.conv.0.1.running_var: *ones32
  features.1.conv.1.weight: {shape: [16, 32, 1, 1], init: he_normal}
  features.1.conv.2.weight: *ones16
  features.1.conv.2.bias: *zeros16
  features.1.conv.2.running_mean: *zeros16
  features.1.conv.2.running_var: *ones16

  # Block 2: 16 to 96 to 24 channels at 56x56
  features.2.conv.0.0.weight: {shape: [96, 16, 1, 1], init: he_normal}
  features.2.conv.0.1.weight: *ones96
  features.2.conv.0.1.bias: *zeros96
  features.2.conv.0.1.running_mean: *zeros96
  features.2.conv.0.1.running_var: *ones96
  features.2.conv.1.0.weight: {shape: [96, 1, 3, 3], init: he_normal}
  features.2.conv.1.1.weight: *ones96
  features.2.conv.1.1.bias: *zeros96
  features.2.conv.1.1.running_mean: *zeros96
  features.2.conv.1.1.running_var: *ones96
  features.2.conv.2.weight: {shape: [24, 96, 1, 1], init: he_normal}
  features.2.conv.3.weight: *ones24
  features.2.conv.3.bias: *zeros24
  features.2.conv.3.running_mean: *zeros24
  features.2.conv.3.running_var: *ones24

  # Block 3: 24 to 144 to 24 channels at 56x56
  features.3.conv.0.0.weight: {shape: [144, 24, 1, 1], init: he_normal}
  features.3.conv.0.1.weight: *ones144
  features.3.conv.0.1.bias: *zeros144
  features.3.conv.0.1.running_mean: *zeros144
  features.3.conv.0.1.running_var: *ones144
  features.3.conv.1.0.weight: {shape: [144, 1, 3, 3], init: he_normal}
  features.3.conv.1.1.weight: *ones144
  features.3.conv.1.1.bias: *zeros144
  features.3.conv.1.1.running_mean: *zeros144
  features.3.conv.1.1.running_var: *ones144
  features.3.conv.2.weight: {shape: [24, 144, 1, 1], init: he_normal}
  features.3.conv.3.weight: *ones24
  features.3.conv.3.bias: *zeros24
  features.3.conv.3.running_mean: *zeros24
  features.3.conv.3.running_var: *ones24

  # Block 4: 24 to 144 to 32 channels at 28x28
  features.4.conv.0.0.weight: {shape: [144, 24, 1, 1], init: he_normal}
  features.4.conv.0.1.weight: *ones144
  features.4.conv.0.1.bias: *zeros144
  features.4.conv.0.1.running_mean: *zeros144
  features.4.conv.0.1.running_var: *ones144
  features.4.conv.1.0.weight: {shape: [144, 1, 3, 3], init: he_normal}
  features.4.conv.1.1.weight: *ones144
  features.4.conv.1.1.bias: *zeros144
  features.4.conv.1.1.running_mean: *zeros144
  features.4.conv.1.1.running_var: *ones144
  features.4.conv.2.weight: {shape: [32, 144, 1, 1], init: he_normal}
  features.4.conv.3.weight: *ones32
  features.4.conv.3.bias: *zeros32
  features.4.conv.3.running_mean: *zeros32
  features.4.conv.3.running_var: *ones32

  # Block 5: 32 to 192 to 32 channels at 28x28
  features.5.conv.0.0.weight: {shape: [192, 32, 1, 1], init: he_normal}
  features.5.conv.0.1.weight: *ones192
  features.5.conv.0.1.bias: *zeros192
  features.5.conv.0.1.running_mean: *zeros192
  features.5.conv.0.1.running_var: *ones192
  features.5.conv.1.0.weight: {shape: [192, 1, 3, 3], init: he_normal}
  features.5.conv.1.1.weight: *ones192
  features.5.conv.1.1.bias: *zeros192
  features.5.conv.1.1.running_mean: *zeros192
  features.5.conv.1.1.running_var: *ones192
  features.5.conv.2.weight: {shape: [32, 192, 1, 1], init: he_normal}
  features.5.conv.3.weight: *ones32
  features.5.conv.3.bias: *zeros32
  features.5.conv.3.running_mean: *zeros32
  features.5.conv.3.running_var: *ones32

  # Block 6: 32 to 192 to 32 channels at 28x28
  features.6.conv.0.0.weight: {shape: [192, 32, 1, 1], init: he_normal}
  features.6.conv.0.1.weight: *ones192
  features.6.conv.0.1.bias: *zeros192
  features.6.conv.0.1.running_mean: *zeros192
  features.6.conv.0.1.running_var: *ones192
  features.6.conv.1.0.weight: {shape: [192, 1, 3, 3], init: he_normal}
  features.6.conv.1.1.weight: *ones192
  features.6.conv.1.1.bias: *zeros192
  features.6.conv.1.1.running_mean: *zeros192
  features.6.conv.1.1.running_var: *ones192
  features.6.conv.2.weight: {shape: [32, 192, 1, 1], init: he_normal}
  features.6.conv.3.weight: *ones32
  features.6.conv.3.bias: *zeros32
  features.6.conv.3.running_mean: *zeros32
  features.6.conv.3.running_var: *ones32

  # Block 7: 32 to 192 to 64 channels at 14x14
  features.7.conv.0.0.weight: {shape: [192, 32, 1, 1], init: he_normal}
  features.7.conv.0.1.weight: *ones192
  features.7.conv.0.1.bias: *zeros192
  features.7.conv.0.1.running_mean: *zeros192
  features.7.conv.0.1.running_var: *ones192
  features.7.conv.1.0.weight: {shape: [192, 1, 3, 3], init: he_normal}
  features.7.conv.1.1.weight: *ones192
  features.7.conv.1.1.bias: *zeros192
  features.7.conv.1.1.running_mean: *zeros192
  features.7.conv.1.1.running_var: *ones192
  features.7.conv.2.weight: {shape: [64, 192, 1, 1], init: he_normal}
  features.7.conv.3.weight: *ones64
  features.7.conv.3.bias: *zeros64
  features.7.conv.3.running_mean: *zeros64
  features.7.conv.3.running_var: *ones64

  # Block 8: 64 to 384 to 64 channels at 14x14
  features.8.conv.0.0.weight: {shape: [384, 64, 1, 1], init: he_normal}
  features.8.conv.0.1.weight: *ones384
  features.8.conv.0.1.bias: *zeros384
  features.8.conv.0.1.running_mean: *zeros384
  features.8.conv.0.1.running_var: *ones384
  features.8.conv.1.0.weight: {shape: [384, 1, 3, 3], init: he_normal}
  features.8.conv.1.1.weight: *ones384
  features.8.conv.1.1.bias: *zeros384
  features.8.conv.1.1.running_mean: *zeros384
  features.8.conv.1.1.running_var: *ones384
  features.8.conv.2.weight: {shape: [64, 384, 1, 1], init: he_normal}
  features.8.conv.3.weight: *ones64
  features.8.conv.3.bias: *zeros64
  features.8.conv.3.running_mean: *zeros64
  features.8.conv.3.running_var: *ones64

  # Block 9: 64 to 384 to 64 channels at 14x14
  features.9.conv.0.0.weight: {shape: [384, 64, 1, 1], init: he_normal}
  features.9.conv.0.1.weight: *ones384
  features.9.conv.0.1.bias: *zeros384
  features.9.conv.0.1.running_mean: *zeros384
  features.9.conv.0.1.running_var: *ones384
  features.9.conv.1.0.weight: {shape: [384, 1, 3, 3], init: he_normal}
  features.9.conv.1.1.weight: *ones384
  features.9.conv.1.1.bias: *zeros384
  features.9.conv.1.1.running_mean: *zeros384
  features.9.conv.1.1.running_var: *ones384
  features.9.conv.2.weight: {shape: [64, 384, 1, 1], init: he_normal}
  features.9.conv.3.weight: *ones64
  features.9.conv.3.bias: *zeros64
  features.9.conv.3.running_mean: *zeros64
  features.9.conv.3.running_var: *ones64

  # Block 10: 64 to 384 to 64 channels at 14x14
  features.10.conv.0.0.weight: {shape: [384, 64, 1, 1], init: he_normal}
  features.10.conv.0.1.weight: *ones384
  features.10.conv.0.1.bias: *zeros384
  features.10.conv.0.1.running_mean: *zeros384
  features.10.conv.0.1.running_var: *ones384
  features.10.conv.1.0.weight: {shape: [384, 1, 3, 3], init: he_normal}
  features.10.conv.1.1.weight: *ones384
  features.10.conv.1.1.bias: *zeros384
  features.10.conv.1.1.running_mean: *zeros384
  features.10.conv.1.1.running_var: *ones384
  features.10.conv.2.weight: {shape: [64, 384, 1, 1], init: he_normal}
  features.10.conv.3.weight: *ones64
  features.10.conv.3.bias: *zeros64
  features.10.conv.3.running_mean: *zeros64
  features.10.conv.3.running_var: *ones64

  # Block 11: 64 to 384 to 96 channels at 14x14
  features.11.conv.0.0.weight: {shape: [384, 64, 1, 1], init: he_normal}
  features.11.conv.0.1.weight: *ones384
  features.11.conv.0.1.bias: *zeros384
  features.11.conv.0.1.running_mean: *zeros384
  features.11.conv.0.1.running_var: *ones384
  features.11.conv.1.0.weight: {shape: [384, 1, 3, 3], init: he_normal}
  features.11.conv.1.1.weight: *ones384
  features.11.conv.1.1.bias: *zeros384
  features.11.conv.1.1.running_mean: *zeros384
  features.11.conv.1.1.running_var: *ones384
  features.11.conv.2.weight: {shape: [96, 384, 1, 1], init: he_normal}
  features.11.conv.3.weight: *ones96
  features.11.conv.3.bias: *zeros96
  features.11.conv.3.running_mean: *zeros96
  features.11.conv.3.running_var: *ones96

  # Block 12: 96 to 576 to 96 channels at 14x14
  features.12.conv.0.0.weight: {shape: [576, 96, 1, 1], init: he_normal}
  features.12.conv.0.1.weight: *ones576
  features.12.conv.0.1.bias: *zeros576
  features.12.conv.0.1.running_mean: *zeros576
  features.12.conv.0.1.running_var: *ones576
  features.12.conv.1.0.weight: {shape: [576, 1, 3, 3], init: he_normal}
  features.12.conv.1.1.weight: *ones576
  features.12.conv.1.1.bias: *zeros576
  features.12.conv.1.1.running_mean: *zeros576
  features.12.conv.1.1.running_var: *ones576
  features.12.conv.2.weight: {shape: [96, 576, 1, 1], init: he_normal}
  features.12.conv.3.weight: *ones96
  features.12.conv.3.bias: *zeros96
  features.12.conv.3.running_mean: *zeros96
  features.12.conv.3.running_var: *ones96

  # Block 13: 96 to 576 to 96 channels at 14x14
  features.13.conv.0.0.weight: {shape: [576, 96, 1, 1], init: he_normal}
  features.13.conv.0.1.weight: *ones576
  features.13.conv.0.1.bias: *zeros576
  features.13.conv.0.1.running_mean: *zeros576
  features.13.conv.0.1.running_var: *ones576
  features.13.conv.1.0.weight: {shape: [576, 1, 3, 3], init: he_normal}
  features.13.conv.1.1.weight: *ones576
  features.13.conv.1.1.bias: *zeros576
  features.13.conv.1.1.running_mean: *zeros576
  features.13.conv.1.1.running_var: *ones576
  features.13.conv.2.weight: {shape: [96, 576, 1, 1], init: he_normal}
  features.13.conv.3.weight: *ones96
  features.13.conv.3.bias: *zeros96
  features.13.conv.3.running_mean: *zeros96
  features.13.conv.3.running_var: *ones96

  # Block 14: 96 to 576 to 160 channels at 7x7
  features.14.conv.0.0.weight: {shape: [576, 96, 1, 1], init: he_normal}
  features.14.conv.0.1.weight: *ones576
  features.14.conv.0.1.bias: *zeros576
  features.14.conv.0.1.running_mean: *zeros576
  features.14.conv.0.1.running_var: *ones576
  features.14.conv.1.0.weight: {shape: [576, 1, 3, 3], init: he_normal}
  features.14.conv.1.1.weight: *ones576
  features.14.conv.1.1.bias: *zeros576
  features.14.conv.1.1.running_mean: *zeros576
  features.14.conv.1.1.running_var: *ones576
  features.14.conv.2.weight: {shape: [160, 576, 1, 1], init: he_normal}
  features.14.conv.3.weight: *ones160
  features.14.conv.3.bias: *zeros160
  features.14.conv.3.running_mean: *zeros160
  features.14.conv.3.running_var: *ones160

  # Block 15: 160 to 960 to 160 channels at 7x7
  features.15.conv.0.0.weight: {shape: [960, 160, 1, 1], init: he_normal}
  features.15.conv.0.1.weight: *ones960
  features.15.conv.0.1.bias: *zeros960
  features.15.conv.0.1.running_mean: *zeros960
  features.15.conv.0.1.running_var: *ones960
  features.15.conv.1.0.weight: {shape: [960, 1, 3, 3], init: he_normal}
  features.15.conv.1.1.weight: *ones960
  features.15.conv.1.1.bias: *zeros960
  features.15.conv.1.1.running_mean: *zeros960
  features.15.conv.1.1.running_var: *ones960
  features.15.conv.2.weight: {shape: [160, 960, 1, 1], init: he_normal}
  features.15.conv.3.weight: *ones160
  features.15.conv.3.bias: *zeros160
  features.15.conv.3.running_mean: *zeros160
  features.15.conv.3.running_var: *ones160

  # Block 16: 160 to 960 to 160 channels at 7x7
  features.16.conv.0.0.weight: {shape: [960, 160, 1, 1], init: he_normal}
  features.16.conv.0.1.weight: *ones960
  features.16.conv.0.1.bias: *zeros960
  features.16.conv.0.1.running_mean: *zeros960
  features.16.conv.0.1.running_var: *ones960
  features.16.conv.1.0.weight: {shape: [960, 1, 3, 3], init: he_normal}
  features.16.conv.1.1.weight: *ones960
  features.16.conv.1.1.bias: *zeros960
  features.16.conv.1.1.running_mean: *zeros960
  features.16.conv.1.1.running_var: *ones960
  features.16.conv.2.weight: {shape: [160, 960, 1, 1], init: he_normal}
  features.16.conv.3.weight: *ones160
  features.16.conv.3.bias: *zeros160
  features.16.conv.3.running_mean: *zeros160
  features.16.conv.3.running_var: *ones160

  # Block 17: 160 to 960 to 320 channels at 7x7
  features.17.conv.0.0.weight: {shape: [960, 160, 1, 1], init: he_normal}
  features.17.conv.0.1.weight: *ones960
  features.17.conv.0.1.bias: *zeros960
  features.17.conv.0.1.running_mean: *zeros960
  features.17.conv.0.1.running_var: *ones960
  features.17.conv.1.0.weight: {shape: [960, 1, 3, 3], init: he_normal}
  features.17.conv.1.1.weight: *ones960
  features.17.conv.1.1.bias: *zeros960
  features.17.conv.1.1.running_mean: *zeros960
  features.17.conv.1.1.running_var: *ones960
  features.17.conv.2.weight: {shape: [320, 960, 1, 1], init: he_normal}
  features.17.conv.3.weight: *ones320
  features.17.conv.3.bias: *zeros320
  features.17.conv.3.running_mean: *zeros320
  features.17.conv.3.running_var: *ones320

  # 1280 channels at 7x7
  features.18.0.weight: {shape: [1280, 320, 1, 1], init: he_normal}
  features.18.1.weight: *ones1280
  features.18.1.bias: *zeros1280
  features.18.1.running_mean: *zeros1280
  features.18.1.running_var: *ones1280

  # Classifier
  classifier.1.weight: {shape: [1000, 1280], init: glorot_uniform}
  classifier.1.bias: {shape: [1000], init: zeros}

nodes:
  # Stem: 32 channels at 112x112
  - {name: features.0.0, <<: *conv3x3, strides: 2, inputs: [image, features.0.0.weight]}
  - {name: features.0.1, <<: *norm,
     inputs: [features.0.0, features.0.1.weight, features.0.1.bias, features.0.1.running_mean,
              features.0.1.running_var]}
  - {name: features.0, op: Relu6, inputs: [features.0.1]}

  # Block 1: 32 to 16 channels at 112x112
  - {name: features.1.conv.0.0, <<: *depthwise, inputs: [features.0, features.1.conv.0.0.weight]}
  - {name: features.1.conv.0.1, <<: *norm,
     inputs: [features.1.conv.0.0, features.1.conv.0.1.weight, features.1.conv.0.1.bias,
              features.1.conv.0.1.running_mean, features.1.conv.0.1.running_var]}
  - {name: features.1.filtered, op: Relu6, inputs: [features.1.conv.0.1]}
  - {name: features.1.conv.1, <<: *conv1x1, inputs: [features.1.filtered, features.1.conv.1.weight]}
  - {name: features.1.conv.2, <<: *norm,
     inputs: [features.1.conv.1, features.1.conv.2.weight, features.1.conv.2.bias,
              features.1.conv.2.running_mean, features.1.conv.2.running_var]}

  # Block 2: 16 to 96 to 24 channels at 56x56
  - {name: features.2.conv.0.0, <<: *conv1x1,
     inputs: [features.1.conv.2, features.2.conv.0.0.weight]}
  - {name: features.2.conv.0.1, <<: *norm,
     inputs: [features.2.conv.0.0, features.2.conv.0.1.weight, features.2.conv.0.1.bias,
              features.2.conv.0.1.running_mean, features.2.conv.0.1.running_var]}
  - {name: features.2.expanded, op: Relu6, inputs: [features.2.conv.0.1]}
  - {name: features.2.conv.1.0, <<: *depthwise, strides: 2,
     inputs: [features.2.expanded, features.2.conv.1.0.weight]}
  - {name: features.2.conv.1.1, <<: *norm,
     inputs: [features.2.conv.1.0, features.2.conv.1.1.weight, features.2.conv.1.1.bias,
              features.2.conv.1.1.running_mean, features.2.conv.1.1.running_var]}
  - {name: features.2.filtered, op: Relu6, inputs: [features.2.conv.1.1]}
  - {name: features.2.conv.2, <<: *conv1x1, inputs: [features.2.filtered, features.2.conv.2.weight]}
  - {name: features.2.conv.3, <<: *norm,
     inputs: [features.2.conv.2, features.2.conv.3.weight, features.2.conv.3.bias,
              features.2.conv.3.running_mean, features.2.conv.3.running_var]}

  # Block 3: 24 to 144 to 24 channels at 56x56
  - {name: features.3.conv.0.0, <<: *conv1x1,
     inputs: [features.2.conv.3, features.3.conv.0.0.weight]}
  - {name: features.3.conv.0.1, <<: *norm,
     inputs: [features.3.conv.0.0, features.3.conv.0.1.weight, features.3.conv.0.1.bias,
              features.3.conv.0.1.running_mean, features.3.conv.0.1.running_var]}
  - {name: features.3.expanded, op: Relu6, inputs: [features.3.conv.0.1]}
  - {name: features.3.conv.1.0, <<: *depthwise,
     inputs: [features.3.expanded, features.3.conv.1.0.weight]}
  - {name: features.3.conv.1.1, <<: *norm,
     inputs: [features.3.conv.1.0, features.3.conv.1.1.weight, features.3.conv.1.1.bias,
              features.3.conv.1.1.running_mean, features.3.conv.1.1.running_var]}
  - {name: features.3.filtered, op: Relu6, inputs: [features.3.conv.1.1]}
  - {name: features.3.conv.2, <<: *conv1x1, inputs: [features.3.filtered, features.3.conv.2.weight]}
  - {name: features.3.conv.3, <<: *norm,
     inputs: [features.3.conv.2, features.3.conv.3.weight, features.3.conv.3.bias,
              features.3.conv.3.running_mean, features.3.conv.3.running_var]}
  - {name: features.3, op: AddV2, inputs: [features.2.conv.3, features.3.conv.3]}

  # Block 4: 24 to 144 to 32 channels at 28x28
  - {name: features.4.conv.0.0, <<: *conv1x1, inputs: [features.3, features.4.conv.0.0.weight]}
  - {name: features.4.conv.0.1, <<: *norm,
     inputs: [features.4.conv.0.0, features.4.conv.0.1.weight, features.4.conv.0.1.bias,
              features.4.conv.0.1.running_mean, features.4.conv.0.1.running_var]}
  - {name: features.4.expanded, op: Relu6, inputs: [features.4.conv.0.1]}
  - {name: features.4.conv.1.0, <<: *depthwise, strides: 2,
     inputs: [features.4.expanded, features.4.conv.1.0.weight]}
  - {name: features.4.conv.1.1, <<: *norm,
     inputs: [features.4.conv.1.0, features.4.conv.1.1.weight, features.4.conv.1.1.bias,
              features.4.conv.1.1.running_mean, features.4.conv.1.1.running_var]}
  - {name: features.4.filtered, op: Relu6, inputs: [features.4.conv.1.1]}
  - {name: features.4.conv.2, <<: *conv1x1, inputs: [features.4.filtered, features.4.conv.2.weight]}
  - {name: features.4.conv.3, <<: *norm,
     inputs: [features.4.conv.2, features.4.conv.3.weight, features.4.conv.3.bias,
              features.4.conv.3.running_mean, features.4.conv.3.running_var]}

  # Block 5: 32 to 192 to 32 channels at 28x28
  - {name: features.5.conv.0.0, <<: *conv1x1,
     inputs: [features.4.conv.3, features.5.conv.0.0.weight]}
  - {name: features.5.conv.0.1, <<: *norm,
     inputs: [features.5.conv.0.0, features.5.conv.0.1.weight, features.5.conv.0.1.bias,
              features.5.conv.0.1.running_mean, features.5.conv.0.1.running_var]}
  - {name: features.5.expanded, op: Relu6, inputs: [features.5.conv.0.1]}
  - {name: features.5.conv.1.0, <<: *depthwise,
     inputs: [features.5.expanded, features.5.conv.1.0.weight]}
  - {name: features.5.conv.1.1, <<: *norm,
     inputs: [features.5.conv.1.0, features.5.conv.1.1.weight, features.5.conv.1.1.bias,
              features.5.conv.1.1.running_mean, features.5.conv.1.1.running_var]}
  - {name: features.5.filtered, op: Relu6, inputs: [features.5.conv.1.1]}
  - {name: features.5.conv.2, <<: *conv1x1, inputs: [features.5.filtered, features.5.conv.2.weight]}
  - {name: features.5.conv.3, <<: *norm,
     inputs: [features.5.conv.2, features.5.conv.3.weight, features.5.conv.3.bias,
              features.5.conv.3.running_mean, features.5.conv.3.running_var]}
  - {name: features.5, op: AddV2, inputs: [features.4.conv.3, features.5.conv.3]}

  # Block 6: 32 to 192 to 32 channels at 28x28
  - {name: features.6.conv.0.0, <<: *conv1x1, inputs: [features.5, features.6.conv.0.0.weight]}
  - {name: features.6.conv.0.1, <<: *norm,
     inputs: [features.6.conv.0.0, features.6.conv.0.1.weight, features.6.conv.0.1.bias,
              features.6.conv.0.1.running_mean, features.6.conv.0.1.running_var]}
  - {name: features.6.expanded, op: Relu6, inputs: [features.6.conv.0.1]}
  - {name: features.6.conv.1.0, <<: *depthwise,
     inputs: [features.6.expanded, features.6.conv.1.0.weight]}
  - {name: features.6.conv.1.1, <<: *norm,
     inputs: [features.6.conv.1.0, features.6.conv.1.1.weight, features.6.conv.1.1.bias,
              features.6.conv.1.1.running_mean, features.6.conv.1.1.running_var]}
  - {name: features.6.filtered, op: Relu6, inputs: [features.6.conv.1.1]}
  - {name: features.6.conv.2, <<: *conv1x1, inputs: [features.6.filtered, features.6.conv.2.weight]}
  - {name: features.6.conv.3, <<: *norm,
     inputs: [features.6.conv.2, features.6.conv.3.weight, features.6.conv.3.bias,
              features.6.conv.3.running_mean, features.6.conv.3.running_var]}
  - {name: features.6, op: AddV2, inputs: [features.5, features.6.conv.3]}

  # Block 7: 32 to 192 to 64 channels at 14x14
  - {name: features.7.conv.0.0, <<: *conv1x1, inputs: [features.6, features.7.conv.0.0.weight]}
  - {name: features.7.conv.0.1, <<: *norm,
     inputs: [features.7.conv.0.0, features.7.conv.0.1.weight, features.7.conv.0.1.bias,
              features.7.conv.0.1.running_mean, features.7.conv.0.1.running_var]}
  - {name: features.7.expanded, op: Relu6, inputs: [features.7.conv.0.1]}
  - {name: features.7.conv.1.0, <<: *depthwise, strides: 2,
     inputs: [features.7.expanded, features.7.conv.1.0.weight]}
  - {name: features.7.conv.1.1, <<: *norm,
     inputs: [features.7.conv.1.0, features.7.conv.1.1.weight, features.7.conv.1.1.bias,
              features.7.conv.1.1.running_mean, features.7.conv.1.1.running_var]}
  - {name: features.7.filtered, op: Relu6, inputs: [features.7.conv.1.1]}
  - {name: features.7.conv.2, <<: *conv1x1, inputs: [features.7.filtered, features.7.conv.2.weight]}
  - {name: features.7.conv.3, <<: *norm,
     inputs: [features.7.conv.2, features.7.conv.3.weight, features.7.conv.3.bias,
              features.7.conv.3.running_mean, features.7.conv.3.running_var]}

  # Block 8: 64 to 384 to 64 channels at 14x14
  - {name: features.8.conv.0.0, <<: *conv1x1,
     inputs: [features.7.conv.3, features.8.conv.0.0.weight]}
  - {name: features.8.conv.0.1, <<: *norm,
     inputs: [features.8.conv.0.0, features.8.conv.0.1.weight, features.8.conv.0.1.bias,
              features.8.conv.0.1.running_mean, features.8.conv.0.1.running_var]}
  - {name: features.8.expanded, op: Relu6, inputs: [features.8.conv.0.1]}
  - {name: features.8.conv.1.0, <<: *depthwise,
     inputs: [features.8.expanded, features.8.conv.1.0.weight]}
  - {name: features.8.conv.1.1, <<: *norm,
     inputs: [features.8.conv.1.0, features.8.conv.1.1.weight, features.8.conv.1.1.bias,
              features.8.conv.1.1.running_mean, features.8.conv.1.1.running_var]}
  - {name: features.8.filtered, op: Relu6, inputs: [features.8.conv.1.1]}
  - {name: features.8.conv.2, <<: *conv1x1, inputs: [features.8.filtered, features.8.conv.2.weight]}
  - {name: features.8.conv.3, <<: *norm,
     inputs: [features.8.conv.2, features.8.conv.3.weight, features.8.conv.3.bias,
              features.8.conv.3.running_mean, features.8.conv.3.running_var]}
  - {name: features.8, op: AddV2, inputs: [features.7.conv.3, features.8.conv.3]}

  # Block 9: 64 to 384 to 64 channels at 14x14
  - {name: features.9.conv.0.0, <<: *conv1x1, inputs: [features.8, features.9.conv.0.0.weight]}
  - {name: features.9.conv.0.1, <<: *norm,
     inputs: [features.9.conv.0.0, features.9.conv.0.1.weight, features.9.conv.0.1.bias,
              features.9.conv.0.1.running_mean, features.9.conv.0.1.running_var]}
  - {name: features.9.expanded, op: Relu6, inputs: [features.9.conv.0.1]}
  - {name: features.9.conv.1.0, <<: *depthwise,
     inputs: [features.9.expanded, features.9.conv.1.0.weight]}
  - {name: features.9.conv.1.1, <<: *norm,
     inputs: [features.9.conv.1.0, features.9.conv.1.1.weight, features.9.conv.1.1.bias,
              features.9.conv.1.1.running_mean, features.9.conv.1.1.running_var]}
  - {name: features.9.filtered, op: Relu6, inputs: [features.9.conv.1.1]}
  - {name: features.9.conv.2, <<: *conv1x1, inputs: [features.9.filtered, features.9.conv.2.weight]}
  - {name: features.9.conv.3, <<: *norm,
     inputs: [features.9.conv.2, features.9.conv.3.weight, features.9.conv.3.bias,
              features.9.conv.3.running_mean, features.9.conv.3.running_var]}
  - {name: features.9, op: AddV2, inputs: [features.8, features.9.conv.3]}

  # Block 10: 64 to 384 to 64 channels at 14x14
  - {name: features.10.conv.0.0, <<: *conv1x1, inputs: [features.9, features.10.conv.0.0.weight]}
  - {name: features.10.conv.0.1, <<: *norm,
     inputs: [features.10.conv.0.0, features.10.conv.0.1.weight, features.10.conv.0.1.bias,
              features.10.conv.0.1.running_mean, features.10.conv.0.1.running_var]}
  - {name: features.10.expanded, op: Relu6, inputs: [features.10.conv.0.1]}
  - {name: features.10.conv.1.0, <<: *depthwise,
     inputs: [features.10.expanded, features.10.conv.1.0.weight]}
  - {name: features.10.conv.1.1, <<: *norm,
     inputs: [features.10.conv.1.0, features.10.conv.1.1.weight, features.10.conv.1.1.bias,
              features.10.conv.1.1.running_mean, features.10.conv.1.1.running_var]}
  - {name: features.10.filtered, op: Relu6, inputs: [features.10.conv.1.1]}
  - {name: features.10.conv.2, <<: *conv1x1,
     inputs: [features.10.filtered, features.10.conv.2.weight]}
  - {name: features.10.conv.3, <<: *norm,
     inputs: [features.10.conv.2, features.10.conv.3.weight, features.10.conv.3.bias,
              features.10.conv.3.running_mean, features.10.conv.3.running_var]}
  - {name: features.10, op: AddV2, inputs: [features.9, features.10.conv.3]}

  # Block 11: 64 to 384 to 96 channels at 14x14
  - {name: features.11.conv.0.0, <<: *conv1x1, inputs: [features.10, features.11.conv.0.0.weight]}
  - {name: features.11.conv.0.1, <<: *norm,
     inputs: [features.11.conv.0.0, features.11.conv.0.1.weight, features.11.conv.0.1.bias,
              features.11.conv.0.1.running_mean, features.11.conv.0.1.running_var]}
  - {name: features.11.expanded, op: Relu6, inputs: [features.11.conv.0.1]}
  - {name: features.11.conv.1.0, <<: *depthwise,
     inputs: [features.11.expanded, features.11.conv.1.0.weight]}
  - {name: features.11.conv.1.1, <<: *norm,
     inputs: [features.11.conv.1.0, features.11.conv.1.1.weight, features.11.conv.1.1.bias,
              features.11.conv.1.1.running_mean, features.11.conv.1.1.running_var]}
  - {name: features.11.filtered, op: Relu6, inputs: [features.11.conv.1.1]}
  - {name: features.11.conv.2, <<: *conv1x1,
     inputs: [features.11.filtered, features.11.conv.2.weight]}
  - {name: features.11.conv.3, <<: *norm,
     inputs: [features.11.conv.2, features.11.conv.3.weight, features.11.conv.3.bias,
              features.11.conv.3.running_mean, features.11.conv.3.running_var]}

  # Block 12: 96 to 576 to 96 channels at 14x14
  - {name: features.12.conv.0.0, <<: *conv1x1,
     inputs: [features.11.conv.3, features.12.conv.0.0.weight]}
  - {name: features.12.conv.0.1, <<: *norm,
     inputs: [features.12.conv.0.0, features.12.conv.0.1.weight, features.12.conv.0.1.bias,
              features.12.conv.0.1.running_mean, features.12.conv.0.1.running_var]}
  - {name: features.12.expanded, op: Relu6, inputs: [features.12.conv.0.1]}
  - {name: features.12.conv.1.0, <<: *depthwise,
     inputs: [features.12.expanded, features.12.conv.1.0.weight]}
  - {name: features.12.conv.1.1, <<: *norm,
     inputs: [features.12.conv.1.0, features.12.conv.1.1.weight, features.12.conv.1.1.bias,
              features.12.conv.1.1.running_mean, features.12.conv.1.1.running_var]}
  - {name: features.12.filtered, op: Relu6, inputs: [features.12.conv.1.1]}
  - {name: features.12.conv.2, <<: *conv1x1,
     inputs: [features.12.filtered, features.12.conv.2.weight]}
  - {name: features.12.conv.3, <<: *norm,
     inputs: [features.12.conv.2, features.12.conv.3.weight, features.12.conv.3.bias,
              features.12.conv.3.running_mean, features.12.conv.3.running_var]}
  - {name: features.12, op: AddV2, inputs: [features.11.conv.3, features.12.conv.3]}

  # Block 13: 96 to 576 to 96 channels at 14x14
  - {name: features.13.conv.0.0, <<: *conv1x1, inputs: [features.12, features.13.conv.0.0.weight]}
  - {name: features.13.conv.0.1, <<: *norm,
     inputs: [features.13.conv.0.0, features.13.conv.0.1.weight, features.13.conv.0.1.bias,
              features.13.conv.0.1.running_mean, features.13.conv.0.1.running_var]}
  - {name: features.13.expanded, op: Relu6, inputs: [features.13.conv.0.1]}
  - {name: features.13.conv.1.0, <<: *depthwise,
     inputs: [features.13.expanded, features.13.conv.1.0.weight]}
  - {name: features.13.conv.1.1, <<: *norm,
     inputs: [features.13.conv.1.0, features.13.conv.1.1.weight, features.13.conv.1.1.bias,
              features.13.conv.1.1.running_mean, features.13.conv.1.1.running_var]}
  - {name: features.13.filtered, op: Relu6, inputs: [features.13.conv.1.1]}
  - {name: features.13.conv.2, <<: *conv1x1,
     inputs: [features.13.filtered, features.13.conv.2.weight]}
  - {name: features.13.conv.3, <<: *norm,
     inputs: [features.13.conv.2, features.13.conv.3.weight, features.13.conv.3.bias,
              features.13.conv.3.running_mean, features.13.conv.3.running_var]}
  - {name: features.13, op: AddV2, inputs: [features.12, features.13.conv.3]}

  # Block 14: 96 to 576 to 160 channels at 7x7
  - {name: features.14.conv.0.0, <<: *conv1x1, inputs: [features.13, features.14.conv.0.0.weight]}
  - {name: features.14.conv.0.1, <<: *norm,
     inputs: [features.14.conv.0.0, features.14.conv.0.1.weight, features.14.conv.0.1.bias,
              features.14.conv.0.1.running_mean, features.14.conv.0.1.running_var]}
  - {name: features.14.expanded, op: Relu6, inputs: [features.14.conv.0.1]}
  - {name: features.14.conv.1.0, <<: *depthwise, strides: 2,
     inputs: [features.14.expanded, features.14.conv.1.0.weight]}
  - {name: features.14.conv.1.1, <<: *norm,
     inputs: [features.14.conv.1.0, features.14.conv.1.1.weight, features.14.conv.1.1.bias,
              features.14.conv.1.1.running_mean, features.14.conv.1.1.running_var]}
  - {name: features.14.filtered, op: Relu6, inputs: [features.14.conv.1.1]}
  - {name: features.14.conv.2, <<: *conv1x1,
     inputs: [features.14.filtered, features.14.conv.2.weight]}
  - {name: features.14.conv.3, <<: *norm,
     inputs: [features.14.conv.2, features.14.conv.3.weight, features.14.conv.3.bias,
              features.14.conv.3.running_mean, features.14.conv.3.running_var]}

  # Block 15: 160 to 960 to 160 channels at 7x7
  - {name: features.15.conv.0.0, <<: *conv1x1,
     inputs: [features.14.conv.3, features.15.conv.0.0.weight]}
  - {name: features.15.conv.0.1, <<: *norm,
     inputs: [features.15.conv.0.0, features.15.conv.0.1.weight, features.15.conv.0.1.bias,
              features.15.conv.0.1.running_mean, features.15.conv.0.1.running_var]}
  - {name: features.15.expanded, op: Relu6, inputs: [features.15.conv.0.1]}
  - {name: features.15.conv.1.0, <<: *depthwise,
     inputs: [features.15.expanded, features.15.conv.1.0.weight]}
  - {name: features.15.conv.1.1, <<: *norm,
     inputs: [features.15.conv.1.0, features.15.conv.1.1.weight, features.15.conv.1.1.bias,
              features.15.conv.1.1.running_mean, features.15.conv.1.1.running_var]}
  - {name: features.15.filtered, op: Relu6, inputs: [features.15.conv.1.1]}
  - {name: features.15.conv.2, <<: *conv1x1,
     inputs: [features.15.filtered, features.15.conv.2.weight]}
  - {name: features.15.conv.3, <<: *norm,
     inputs: [features.15.conv.2, features.15.conv.3.weight, features.15.conv.3.bias,
              features.15.conv.3.running_mean, features.15.conv.3.running_var]}
  - {name: features.15, op: AddV2, inputs: [features.14.conv.3, features.15.conv.3]}

  # Block 16: 160 to 960 to 160 channels at 7x7
  - {name: features.16.conv.0.0, <<: *conv1x1, inputs: [features.15, features.16.conv.0.0.weight]}
  - {name: features.16.conv.0.1, <<: *norm,
     inputs: [features.16.conv.0.0, features.16.conv.0.1.weight, features.16.conv.0.1.bias,
              features.16.conv.0.1.running_mean, features.16.conv.0.1.running_var]}
  - {name: features.16.expanded, op: Relu6, inputs: [features.16.conv.0.1]}
  - {name: features.16.conv.1.0, <<: *depthwise,
     inputs: [features.16.expanded, features.16.conv.1.0.weight]}
  - {name: features.16.conv.1.1, <<: *norm,
     inputs: [features.16.conv.1.0, features.16.conv.1.1.weight, features.16.conv.1.1.bias,
              features.16.conv.1.1.running_mean, features.16.conv.1.1.running_var]}
  - {name: features.16.filtered, op: Relu6, inputs: [features.16.conv.1.1]}
  - {name: features.16.conv.2, <<: *conv1x1,
     inputs: [features.16.filtered, features.16.conv.2.weight]}
  - {name: features.16.conv.3, <<: *norm,
     inputs: [features.16.conv.2, features.16.conv.3.weight, features.16.conv.3.bias,
              features.16.conv.3.running_mean, features.16.conv.3.running_var]}
  - {name: features.16, op: AddV2, inputs: [features.15, features.16.conv.3]}

  # Block 17: 160 to 960 to 320 channels at 7x7
  - {name: features.17.conv.0.0, <<: *conv1x1, inputs: [features.16, features.17.conv.0.0.weight]}
  - {name: features.17.conv.0.1, <<: *norm,
     inputs: [features.17.conv.0.0, features.17.conv.0.1.weight, features.17.conv.0.1.bias,
              features.17.conv.0.1.running_mean, features.17.conv.0.1.running_var]}
  - {name: features.17.expanded, op: Relu6, inputs: [features.17.conv.0.1]}
  - {name: features.17.conv.1.0, <<: *depthwise,
     inputs: [features.17.expanded, features.17.conv.1.0.weight]}
  - {name: features.17.conv.1.1, <<: *norm,
     inputs: [features.17.conv.1.0, features.17.conv.1.1.weight, features.17.conv.1.1.bias,
              features.17.conv.1.1.running_mean, features.17.conv.1.1.running_var]}
  - {name: features.17.filtered, op: Relu6, inputs: [features.17.conv.1.1]}
  - {name: features.17.conv.2, <<: *conv1x1,
     inputs: [features.17.filtered, features.17.conv.2.weight]}
  - {name: features.17.conv.3, <<: *norm,
     inputs: [features.17.conv.2, features.17.conv.3.weight, features.17.conv.3.bias,
              features.17.conv.3.running_mean, features.17.conv.3.running_var]}

  # 1280 channels at 7x7
  - {name: features.18.0, <<: *conv1x1, inputs: [features.17.conv.3, features.18.0.weight]}
  - {name: features.18.1, <<: *norm,
     inputs: [features.18.0, features.18.1.weight, features.18.1.bias, features.18.1.running_mean,
              features.18.1.running_var]}
  - {name: features.18, op: Relu6, inputs: [features.18.1]}

  # Classifier
  - {name: avgpool, op: Mean, inputs: [features.18, [2, 3]]}
  - {name: classifier.1, op: MatMul, transpose_b: true, inputs: [avgpool, classifier.1.weight]}
  - {name: logits, op: BiasAdd, inputs: [classifier.1, classifier.1.bias]}

outputs: [logits]
