# GoogLeNet as torchvision has it, with its weight names: batch norm in place of LRN, and 3x3
# filters in the third branch. The auxiliary classifiers and `transform_input` are left out.
#
#   weft bench graphs/googlenet.yaml --dim batch=16
weft: 1
name: googlenet

x-ops:
  - &conv1x1 {op: Conv2D, data_format: NCHW, filter_format: OIHW, padding: VALID}
  - &conv3x3 {<<: *conv1x1, padding: 1}
  - &conv7x7 {<<: *conv1x1, padding: 3}
  - &norm {op: FusedBatchNormV3, data_format: NCHW, is_training: auto, epsilon: 1.0e-3,
           exponential_avg_factor: 0.1}
  - &pool {op: MaxPool, data_format: NCHW, ksize: 3, padding: 1}
  # PyTorch's ceil_mode: the last window hangs over the bottom and right edges.
  - &shrink {<<: *pool, strides: 2, padding: EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 1, 0, 1]}

x-vectors:
  - [&zeros16 {shape: [16], init: zeros}, &ones16 {shape: [16], init: ones}]
  - [&zeros24 {shape: [24], init: zeros}, &ones24 {shape: [24], init: ones}]
  - [&zeros32 {shape: [32], init: zeros}, &ones32 {shape: [32], init: ones}]
  - [&zeros48 {shape: [48], init: zeros}, &ones48 {shape: [48], init: ones}]
  - [&zeros64 {shape: [64], init: zeros}, &ones64 {shape: [64], init: ones}]
  - [&zeros96 {shape: [96], init: zeros}, &ones96 {shape: [96], init: ones}]
  - [&zeros112 {shape: [112], init: zeros}, &ones112 {shape: [112], init: ones}]
  - [&zeros128 {shape: [128], init: zeros}, &ones128 {shape: [128], init: ones}]
  - [&zeros144 {shape: [144], init: zeros}, &ones144 {shape: [144], init: ones}]
  - [&zeros160 {shape: [160], init: zeros}, &ones160 {shape: [160], init: ones}]
  - [&zeros192 {shape: [192], init: zeros}, &ones192 {shape: [192], init: ones}]
  - [&zeros208 {shape: [208], init: zeros}, &ones208 {shape: [208], init: ones}]
  - [&zeros224 {shape: [224], init: zeros}, &ones224 {shape: [224], init: ones}]
  - [&zeros256 {shape: [256], init: zeros}, &ones256 {shape: [256], init: ones}]
  - [&zeros288 {shape: [288], init: zeros}, &ones288 {shape: [288], init: ones}]
  - [&zeros320 {shape: [320], init: zeros}, &ones320 {shape: [320], init: ones}]
  - [&zeros384 {shape: [384], init: zeros}, &ones384 {shape: [384], init: ones}]

inputs:
  image:
    shape: [batch, 3, 224, 224]
    # Equal to torchvision's ImageNet normalization followed by `transform_input`.
    pixels: {mean: 0.5, std: 0.5, resize: 256}

variables:
  # Stem: 224x224 to 28x28
  conv1.conv.weight: {shape: [64, 3, 7, 7], init: he_normal}
  conv1.bn.weight: *ones64
  conv1.bn.bias: *zeros64
  conv1.bn.running_mean: *zeros64
  conv1.bn.running_var: *ones64
  conv2.conv.weight: {shape: [64, 64, 1, 1], init: he_normal}
  conv2.bn.weight: *ones64
  conv2.bn.bias: *zeros64
  conv2.bn.running_mean: *zeros64
  conv2.bn.running_var: *ones64
  conv3.conv.weight: {shape: [192, 64, 3, 3], init: he_normal}
  conv3.bn.weight: *ones192
  conv3.bn.bias: *zeros192
  conv3.bn.running_mean: *zeros192
  conv3.bn.running_var: *ones192

  # Inception 3a: 64 + 128 + 32 + 32 channels at 28x28
  inception3a.branch1.conv.weight: {shape: [64, 192, 1, 1], init: he_normal}
  inception3a.branch1.bn.weight: *ones64
  inception3a.branch1.bn.bias: *zeros64
  inception3a.branch1.bn.running_mean: *zeros64
  inception3a.branch1.bn.running_var: *ones64
  inception3a.branch2.0.conv.weight: {shape: [96, 192, 1, 1], init: he_normal}
  inception3a.branch2.0.bn.weight: *ones96
  inception3a.branch2.0.bn.bias: *zeros96
  inception3a.branch2.0.bn.running_mean: *zeros96
  inception3a.branch2.0.bn.running_var: *ones96
  inception3a.branch2.1.conv.weight: {shape: [128, 96, 3, 3], init: he_normal}
  inception3a.branch2.1.bn.weight: *ones128
  inception3a.branch2.1.bn.bias: *zeros128
  inception3a.branch2.1.bn.running_mean: *zeros128
  inception3a.branch2.1.bn.running_var: *ones128
  inception3a.branch3.0.conv.weight: {shape: [16, 192, 1, 1], init: he_normal}
  inception3a.branch3.0.bn.weight: *ones16
  inception3a.branch3.0.bn.bias: *zeros16
  inception3a.branch3.0.bn.running_mean: *zeros16
  inception3a.branch3.0.bn.running_var: *ones16
  inception3a.branch3.1.conv.weight: {shape: [32, 16, 3, 3], init: he_normal}
  inception3a.branch3.1.bn.weight: *ones32
  inception3a.branch3.1.bn.bias: *zeros32
  inception3a.branch3.1.bn.running_mean: *zeros32
  inception3a.branch3.1.bn.running_var: *ones32
  inception3a.branch4.1.conv.weight: {shape: [32, 192, 1, 1], init: he_normal}
  inception3a.branch4.1.bn.weight: *ones32
  inception3a.branch4.1.bn.bias: *zeros32
  inception3a.branch4.1.bn.running_mean: *zeros32
  inception3a.branch4.1.bn.running_var: *ones32

  # Inception 3b: 128 + 192 + 96 + 64 channels at 28x28
  inception3b.branch1.conv.weight: {shape: [128, 256, 1, 1], init: he_normal}
  inception3b.branch1.bn.weight: *ones128
  inception3b.branch1.bn.bias: *zeros128
  inception3b.branch1.bn.running_mean: *zeros128
  inception3b.branch1.bn.running_var: *ones128
  inception3b.branch2.0.conv.weight: {shape: [128, 256, 1, 1], init: he_normal}
  inception3b.branch2.0.bn.weight: *ones128
  inception3b.branch2.0.bn.bias: *zeros128
  inception3b.branch2.0.bn.running_mean: *zeros128
  inception3b.branch2.0.bn.running_var: *ones128
  inception3b.branch2.1.conv.weight: {shape: [192, 128, 3, 3], init: he_normal}
  inception3b.branch2.1.bn.weight: *ones192
  inception3b.branch2.1.bn.bias: *zeros192
  inception3b.branch2.1.bn.running_mean: *zeros192
  inception3b.branch2.1.bn.running_var: *ones192
  inception3b.branch3.0.conv.weight: {shape: [32, 256, 1, 1], init: he_normal}
  inception3b.branch3.0.bn.weight: *ones32
  inception3b.branch3.0.bn.bias: *zeros32
  inception3b.branch3.0.bn.running_mean: *zeros32
  inception3b.branch3.0.bn.running_var: *ones32
  inception3b.branch3.1.conv.weight: {shape: [96, 32, 3, 3], init: he_normal}
  inception3b.branch3.1.bn.weight: *ones96
  inception3b.branch3.1.bn.bias: *zeros96
  inception3b.branch3.1.bn.running_mean: *zeros96
  inception3b.branch3.1.bn.running_var: *ones96
  inception3b.branch4.1.conv.weight: {shape: [64, 256, 1, 1], init: he_normal}
  inception3b.branch4.1.bn.weight: *ones64
  inception3b.branch4.1.bn.bias: *zeros64
  inception3b.branch4.1.bn.running_mean: *zeros64
  inception3b.branch4.1.bn.running_var: *ones64

  # Inception 4a: 192 + 208 + 48 + 64 channels at 14x14
  inception4a.branch1.conv.weight: {shape: [192, 480, 1, 1], init: he_normal}
  inception4a.branch1.bn.weight: *ones192
  inception4a.branch1.bn.bias: *zeros192
  inception4a.branch1.bn.running_mean: *zeros192
  inception4a.branch1.bn.running_var: *ones192
  inception4a.branch2.0.conv.weight: {shape: [96, 480, 1, 1], init: he_normal}
  inception4a.branch2.0.bn.weight: *ones96
  inception4a.branch2.0.bn.bias: *zeros96
  inception4a.branch2.0.bn.running_mean: *zeros96
  inception4a.branch2.0.bn.running_var: *ones96
  inception4a.branch2.1.conv.weight: {shape: [208, 96, 3, 3], init: he_normal}
  inception4a.branch2.1.bn.weight: *ones208
  inception4a.branch2.1.bn.bias: *zeros208
  inception4a.branch2.1.bn.running_mean: *zeros208
  inception4a.branch2.1.bn.running_var: *ones208
  inception4a.branch3.0.conv.weight: {shape: [16, 480, 1, 1], init: he_normal}
  inception4a.branch3.0.bn.weight: *ones16
  inception4a.branch3.0.bn.bias: *zeros16
  inception4a.branch3.0.bn.running_mean: *zeros16
  inception4a.branch3.0.bn.running_var: *ones16
  inception4a.branch3.1.conv.weight: {shape: [48, 16, 3, 3], init: he_normal}
  inception4a.branch3.1.bn.weight: *ones48
  inception4a.branch3.1.bn.bias: *zeros48
  inception4a.branch3.1.bn.running_mean: *zeros48
  inception4a.branch3.1.bn.running_var: *ones48
  inception4a.branch4.1.conv.weight: {shape: [64, 480, 1, 1], init: he_normal}
  inception4a.branch4.1.bn.weight: *ones64
  inception4a.branch4.1.bn.bias: *zeros64
  inception4a.branch4.1.bn.running_mean: *zeros64
  inception4a.branch4.1.bn.running_var: *ones64

  # Inception 4b: 160 + 224 + 64 + 64 channels at 14x14
  inception4b.branch1.conv.weight: {shape: [160, 512, 1, 1], init: he_normal}
  inception4b.branch1.bn.weight: *ones160
  inception4b.branch1.bn.bias: *zeros160
  inception4b.branch1.bn.running_mean: *zeros160
  inception4b.branch1.bn.running_var: *ones160
  inception4b.branch2.0.conv.weight: {shape: [112, 512, 1, 1], init: he_normal}
  inception4b.branch2.0.bn.weight: *ones112
  inception4b.branch2.0.bn.bias: *zeros112
  inception4b.branch2.0.bn.running_mean: *zeros112
  inception4b.branch2.0.bn.running_var: *ones112
  inception4b.branch2.1.conv.weight: {shape: [224, 112, 3, 3], init: he_normal}
  inception4b.branch2.1.bn.weight: *ones224
  inception4b.branch2.1.bn.bias: *zeros224
  inception4b.branch2.1.bn.running_mean: *zeros224
  inception4b.branch2.1.bn.running_var: *ones224
  inception4b.branch3.0.conv.weight: {shape: [24, 512, 1, 1], init: he_normal}
  inception4b.branch3.0.bn.weight: *ones24
  inception4b.branch3.0.bn.bias: *zeros24
  inception4b.branch3.0.bn.running_mean: *zeros24
  inception4b.branch3.0.bn.running_var: *ones24
  inception4b.branch3.1.conv.weight: {shape: [64, 24, 3, 3], init: he_normal}
  inception4b.branch3.1.bn.weight: *ones64
  inception4b.branch3.1.bn.bias: *zeros64
  inception4b.branch3.1.bn.running_mean: *zeros64
  inception4b.branch3.1.bn.running_var: *ones64
  inception4b.branch4.1.conv.weight: {shape: [64, 512, 1, 1], init: he_normal}
  inception4b.branch4.1.bn.weight: *ones64
  inception4b.branch4.1.bn.bias: *zeros64
  inception4b.branch4.1.bn.running_mean: *zeros64
  inception4b.branch4.1.bn.running_var: *ones64

  # Inception 4c: 128 + 256 + 64 + 64 channels at 14x14
  inception4c.branch1.conv.weight: {shape: [128, 512, 1, 1], init: he_normal}
  inception4c.branch1.bn.weight: *ones128
  inception4c.branch1.bn.bias: *zeros128
  inception4c.branch1.bn.running_mean: *zeros128
  inception4c.branch1.bn.running_var: *ones128
  inception4c.branch2.0.conv.weight: {shape: [128, 512, 1, 1], init: he_normal}
  inception4c.branch2.0.bn.weight: *ones128
  inception4c.branch2.0.bn.bias: *zeros128
  inception4c.branch2.0.bn.running_mean: *zeros128
  inception4c.branch2.0.bn.running_var: *ones128
  inception4c.branch2.1.conv.weight: {shape: [256, 128, 3, 3], init: he_normal}
  inception4c.branch2.1.bn.weight: *ones256
  inception4c.branch2.1.bn.bias: *zeros256
  inception4c.branch2.1.bn.running_mean: *zeros256
  inception4c.branch2.1.bn.running_var: *ones256
  inception4c.branch3.0.conv.weight: {shape: [24, 512, 1, 1], init: he_normal}
  inception4c.branch3.0.bn.weight: *ones24
  inception4c.branch3.0.bn.bias: *zeros24
  inception4c.branch3.0.bn.running_mean: *zeros24
  inception4c.branch3.0.bn.running_var: *ones24
  inception4c.branch3.1.conv.weight: {shape: [64, 24, 3, 3], init: he_normal}
  inception4c.branch3.1.bn.weight: *ones64
  inception4c.branch3.1.bn.bias: *zeros64
  inception4c.branch3.1.bn.running_mean: *zeros64
  inception4c.branch3.1.bn.running_var: *ones64
  inception4c.branch4.1.conv.weight: {shape: [64, 512, 1, 1], init: he_normal}
  inception4c.branch4.1.bn.weight: *ones64
  inception4c.branch4.1.bn.bias: *zeros64
  inception4c.branch4.1.bn.running_mean: *zeros64
  inception4c.branch4.1.bn.running_var: *ones64

  # Inception 4d: 112 + 288 + 64 + 64 channels at 14x14
  inception4d.branch1.conv.weight: {shape: [112, 512, 1, 1], init: he_normal}
  inception4d.branch1.bn.weight: *ones112
  inception4d.branch1.bn.bias: *zeros112
  inception4d.branch1.bn.running_mean: *zeros112
  inception4d.branch1.bn.running_var: *ones112
  inception4d.branch2.0.conv.weight: {shape: [144, 512, 1, 1], init: he_normal}
  inception4d.branch2.0.bn.weight: *ones144
  inception4d.branch2.0.bn.bias: *zeros144
  inception4d.branch2.0.bn.running_mean: *zeros144
  inception4d.branch2.0.bn.running_var: *ones144
  inception4d.branch2.1.conv.weight: {shape: [288, 144, 3, 3], init: he_normal}
  inception4d.branch2.1.bn.weight: *ones288
  inception4d.branch2.1.bn.bias: *zeros288
  inception4d.branch2.1.bn.running_mean: *zeros288
  inception4d.branch2.1.bn.running_var: *ones288
  inception4d.branch3.0.conv.weight: {shape: [32, 512, 1, 1], init: he_normal}
  inception4d.branch3.0.bn.weight: *ones32
  inception4d.branch3.0.bn.bias: *zeros32
  inception4d.branch3.0.bn.running_mean: *zeros32
  inception4d.branch3.0.bn.running_var: *ones32
  inception4d.branch3.1.conv.weight: {shape: [64, 32, 3, 3], init: he_normal}
  inception4d.branch3.1.bn.weight: *ones64
  inception4d.branch3.1.bn.bias: *zeros64
  inception4d.branch3.1.bn.running_mean: *zeros64
  inception4d.branch3.1.bn.running_var: *ones64
  inception4d.branch4.1.conv.weight: {shape: [64, 512, 1, 1], init: he_normal}
  inception4d.branch4.1.bn.weight: *ones64
  inception4d.branch4.1.bn.bias: *zeros64
  inception4d.branch4.1.bn.running_mean: *zeros64
  inception4d.branch4.1.bn.running_var: *ones64

  # Inception 4e: 256 + 320 + 128 + 128 channels at 14x14
  inception4e.branch1.conv.weight: {shape: [256, 528, 1, 1], init: he_normal}
  inception4e.branch1.bn.weight: *ones256
  inception4e.branch1.bn.bias: *zeros256
  inception4e.branch1.bn.running_mean: *zeros256
  inception4e.branch1.bn.running_var: *ones256
  inception4e.branch2.0.conv.weight: {shape: [160, 528, 1, 1], init: he_normal}
  inception4e.branch2.0.bn.weight: *ones160
  inception4e.branch2.0.bn.bias: *zeros160
  inception4e.branch2.0.bn.running_mean: *zeros160
  inception4e.branch2.0.bn.running_var: *ones160
  inception4e.branch2.1.conv.weight: {shape: [320, 160, 3, 3], init: he_normal}
  inception4e.branch2.1.bn.weight: *ones320
  inception4e.branch2.1.bn.bias: *zeros320
  inception4e.branch2.1.bn.running_mean: *zeros320
  inception4e.branch2.1.bn.running_var: *ones320
  inception4e.branch3.0.conv.weight: {shape: [32, 528, 1, 1], init: he_normal}
  inception4e.branch3.0.bn.weight: *ones32
  inception4e.branch3.0.bn.bias: *zeros32
  inception4e.branch3.0.bn.running_mean: *zeros32
  inception4e.branch3.0.bn.running_var: *ones32
  inception4e.branch3.1.conv.weight: {shape: [128, 32, 3, 3], init: he_normal}
  inception4e.branch3.1.bn.weight: *ones128
  inception4e.branch3.1.bn.bias: *zeros128
  inception4e.branch3.1.bn.running_mean: *zeros128
  inception4e.branch3.1.bn.running_var: *ones128
  inception4e.branch4.1.conv.weight: {shape: [128, 528, 1, 1], init: he_normal}
  inception4e.branch4.1.bn.weight: *ones128
  inception4e.branch4.1.bn.bias: *zeros128
  inception4e.branch4.1.bn.running_mean: *zeros128
  inception4e.branch4.1.bn.running_var: *ones128

  # Inception 5a: 256 + 320 + 128 + 128 channels at 7x7
  inception5a.branch1.conv.weight: {shape: [256, 832, 1, 1], init: he_normal}
  inception5a.branch1.bn.weight: *ones256
  inception5a.branch1.bn.bias: *zeros256
  inception5a.branch1.bn.running_mean: *zeros256
  inception5a.branch1.bn.running_var: *ones256
  inception5a.branch2.0.conv.weight: {shape: [160, 832, 1, 1], init: he_normal}
  inception5a.branch2.0.bn.weight: *ones160
  inception5a.branch2.0.bn.bias: *zeros160
  inception5a.branch2.0.bn.running_mean: *zeros160
  inception5a.branch2.0.bn.running_var: *ones160
  inception5a.branch2.1.conv.weight: {shape: [320, 160, 3, 3], init: he_normal}
  inception5a.branch2.1.bn.weight: *ones320
  inception5a.branch2.1.bn.bias: *zeros320
  inception5a.branch2.1.bn.running_mean: *zeros320
  inception5a.branch2.1.bn.running_var: *ones320
  inception5a.branch3.0.conv.weight: {shape: [32, 832, 1, 1], init: he_normal}
  inception5a.branch3.0.bn.weight: *ones32
  inception5a.branch3.0.bn.bias: *zeros32
  inception5a.branch3.0.bn.running_mean: *zeros32
  inception5a.branch3.0.bn.running_var: *ones32
  inception5a.branch3.1.conv.weight: {shape: [128, 32, 3, 3], init: he_normal}
  inception5a.branch3.1.bn.weight: *ones128
  inception5a.branch3.1.bn.bias: *zeros128
  inception5a.branch3.1.bn.running_mean: *zeros128
  inception5a.branch3.1.bn.running_var: *ones128
  inception5a.branch4.1.conv.weight: {shape: [128, 832, 1, 1], init: he_normal}
  inception5a.branch4.1.bn.weight: *ones128
  inception5a.branch4.1.bn.bias: *zeros128
  inception5a.branch4.1.bn.running_mean: *zeros128
  inception5a.branch4.1.bn.running_var: *ones128

  # Inception 5b: 384 + 384 + 128 + 128 channels at 7x7
  inception5b.branch1.conv.weight: {shape: [384, 832, 1, 1], init: he_normal}
  inception5b.branch1.bn.weight: *ones384
  inception5b.branch1.bn.bias: *zeros384
  inception5b.branch1.bn.running_mean: *zeros384
  inception5b.branch1.bn.running_var: *ones384
  inception5b.branch2.0.conv.weight: {shape: [192, 832, 1, 1], init: he_normal}
  inception5b.branch2.0.bn.weight: *ones192
  inception5b.branch2.0.bn.bias: *zeros192
  inception5b.branch2.0.bn.running_mean: *zeros192
  inception5b.branch2.0.bn.running_var: *ones192
  inception5b.branch2.1.conv.weight: {shape: [384, 192, 3, 3], init: he_normal}
  inception5b.branch2.1.bn.weight: *ones384
  inception5b.branch2.1.bn.bias: *zeros384
  inception5b.branch2.1.bn.running_mean: *zeros384
  inception5b.branch2.1.bn.running_var: *ones384
  inception5b.branch3.0.conv.weight: {shape: [48, 832, 1, 1], init: he_normal}
  inception5b.branch3.0.bn.weight: *ones48
  inception5b.branch3.0.bn.bias: *zeros48
  inception5b.branch3.0.bn.running_mean: *zeros48
  inception5b.branch3.0.bn.running_var: *ones48
  inception5b.branch3.1.conv.weight: {shape: [128, 48, 3, 3], init: he_normal}
  inception5b.branch3.1.bn.weight: *ones128
  inception5b.branch3.1.bn.bias: *zeros128
  inception5b.branch3.1.bn.running_mean: *zeros128
  inception5b.branch3.1.bn.running_var: *ones128
  inception5b.branch4.1.conv.weight: {shape: [128, 832, 1, 1], init: he_normal}
  inception5b.branch4.1.bn.weight: *ones128
  inception5b.branch4.1.bn.bias: *zeros128
  inception5b.branch4.1.bn.running_mean: *zeros128
  inception5b.branch4.1.bn.running_var: *ones128

  # Classifier
  fc.weight: {shape: [1000, 1024], init: glorot_uniform}
  fc.bias: {shape: [1000], init: zeros}

nodes:
  # Stem: 224x224 to 28x28
  - {name: conv1.conv, <<: *conv7x7, strides: 2, inputs: [image, conv1.conv.weight]}
  - {name: conv1.bn, <<: *norm,
     inputs: [conv1.conv, conv1.bn.weight, conv1.bn.bias, conv1.bn.running_mean,
              conv1.bn.running_var]}
  - {name: conv1, op: Relu, inputs: [conv1.bn]}
  - {name: maxpool1, <<: *shrink, inputs: [conv1]}
  - {name: conv2.conv, <<: *conv1x1, inputs: [maxpool1, conv2.conv.weight]}
  - {name: conv2.bn, <<: *norm,
     inputs: [conv2.conv, conv2.bn.weight, conv2.bn.bias, conv2.bn.running_mean,
              conv2.bn.running_var]}
  - {name: conv2, op: Relu, inputs: [conv2.bn]}
  - {name: conv3.conv, <<: *conv3x3, inputs: [conv2, conv3.conv.weight]}
  - {name: conv3.bn, <<: *norm,
     inputs: [conv3.conv, conv3.bn.weight, conv3.bn.bias, conv3.bn.running_mean,
              conv3.bn.running_var]}
  - {name: conv3, op: Relu, inputs: [conv3.bn]}
  - {name: maxpool2, <<: *shrink, inputs: [conv3]}

  # Inception 3a: 64 + 128 + 32 + 32 channels at 28x28
  - {name: inception3a.branch1.conv, <<: *conv1x1,
     inputs: [maxpool2, inception3a.branch1.conv.weight]}
  - {name: inception3a.branch1.bn, <<: *norm,
     inputs: [inception3a.branch1.conv, inception3a.branch1.bn.weight, inception3a.branch1.bn.bias,
              inception3a.branch1.bn.running_mean, inception3a.branch1.bn.running_var]}
  - {name: inception3a.branch1, op: Relu, inputs: [inception3a.branch1.bn]}
  - {name: inception3a.branch2.0.conv, <<: *conv1x1,
     inputs: [maxpool2, inception3a.branch2.0.conv.weight]}
  - {name: inception3a.branch2.0.bn, <<: *norm,
     inputs: [inception3a.branch2.0.conv, inception3a.branch2.0.bn.weight,
              inception3a.branch2.0.bn.bias, inception3a.branch2.0.bn.running_mean,
              inception3a.branch2.0.bn.running_var]}
  - {name: inception3a.branch2.0, op: Relu, inputs: [inception3a.branch2.0.bn]}
  - {name: inception3a.branch2.1.conv, <<: *conv3x3,
     inputs: [inception3a.branch2.0, inception3a.branch2.1.conv.weight]}
  - {name: inception3a.branch2.1.bn, <<: *norm,
     inputs: [inception3a.branch2.1.conv, inception3a.branch2.1.bn.weight,
              inception3a.branch2.1.bn.bias, inception3a.branch2.1.bn.running_mean,
              inception3a.branch2.1.bn.running_var]}
  - {name: inception3a.branch2.1, op: Relu, inputs: [inception3a.branch2.1.bn]}
  - {name: inception3a.branch3.0.conv, <<: *conv1x1,
     inputs: [maxpool2, inception3a.branch3.0.conv.weight]}
  - {name: inception3a.branch3.0.bn, <<: *norm,
     inputs: [inception3a.branch3.0.conv, inception3a.branch3.0.bn.weight,
              inception3a.branch3.0.bn.bias, inception3a.branch3.0.bn.running_mean,
              inception3a.branch3.0.bn.running_var]}
  - {name: inception3a.branch3.0, op: Relu, inputs: [inception3a.branch3.0.bn]}
  - {name: inception3a.branch3.1.conv, <<: *conv3x3,
     inputs: [inception3a.branch3.0, inception3a.branch3.1.conv.weight]}
  - {name: inception3a.branch3.1.bn, <<: *norm,
     inputs: [inception3a.branch3.1.conv, inception3a.branch3.1.bn.weight,
              inception3a.branch3.1.bn.bias, inception3a.branch3.1.bn.running_mean,
              inception3a.branch3.1.bn.running_var]}
  - {name: inception3a.branch3.1, op: Relu, inputs: [inception3a.branch3.1.bn]}
  - {name: inception3a.branch4.0, <<: *pool, inputs: [maxpool2]}
  - {name: inception3a.branch4.1.conv, <<: *conv1x1,
     inputs: [inception3a.branch4.0, inception3a.branch4.1.conv.weight]}
  - {name: inception3a.branch4.1.bn, <<: *norm,
     inputs: [inception3a.branch4.1.conv, inception3a.branch4.1.bn.weight,
              inception3a.branch4.1.bn.bias, inception3a.branch4.1.bn.running_mean,
              inception3a.branch4.1.bn.running_var]}
  - {name: inception3a.branch4.1, op: Relu, inputs: [inception3a.branch4.1.bn]}
  - {name: inception3a, op: ConcatV2,
     inputs: [inception3a.branch1, inception3a.branch2.1, inception3a.branch3.1,
              inception3a.branch4.1, 1]}

  # Inception 3b: 128 + 192 + 96 + 64 channels at 28x28
  - {name: inception3b.branch1.conv, <<: *conv1x1,
     inputs: [inception3a, inception3b.branch1.conv.weight]}
  - {name: inception3b.branch1.bn, <<: *norm,
     inputs: [inception3b.branch1.conv, inception3b.branch1.bn.weight, inception3b.branch1.bn.bias,
              inception3b.branch1.bn.running_mean, inception3b.branch1.bn.running_var]}
  - {name: inception3b.branch1, op: Relu, inputs: [inception3b.branch1.bn]}
  - {name: inception3b.branch2.0.conv, <<: *conv1x1,
     inputs: [inception3a, inception3b.branch2.0.conv.weight]}
  - {name: inception3b.branch2.0.bn, <<: *norm,
     inputs: [inception3b.branch2.0.conv, inception3b.branch2.0.bn.weight,
              inception3b.branch2.0.bn.bias, inception3b.branch2.0.bn.running_mean,
              inception3b.branch2.0.bn.running_var]}
  - {name: inception3b.branch2.0, op: Relu, inputs: [inception3b.branch2.0.bn]}
  - {name: inception3b.branch2.1.conv, <<: *conv3x3,
     inputs: [inception3b.branch2.0, inception3b.branch2.1.conv.weight]}
  - {name: inception3b.branch2.1.bn, <<: *norm,
     inputs: [inception3b.branch2.1.conv, inception3b.branch2.1.bn.weight,
              inception3b.branch2.1.bn.bias, inception3b.branch2.1.bn.running_mean,
              inception3b.branch2.1.bn.running_var]}
  - {name: inception3b.branch2.1, op: Relu, inputs: [inception3b.branch2.1.bn]}
  - {name: inception3b.branch3.0.conv, <<: *conv1x1,
     inputs: [inception3a, inception3b.branch3.0.conv.weight]}
  - {name: inception3b.branch3.0.bn, <<: *norm,
     inputs: [inception3b.branch3.0.conv, inception3b.branch3.0.bn.weight,
              inception3b.branch3.0.bn.bias, inception3b.branch3.0.bn.running_mean,
              inception3b.branch3.0.bn.running_var]}
  - {name: inception3b.branch3.0, op: Relu, inputs: [inception3b.branch3.0.bn]}
  - {name: inception3b.branch3.1.conv, <<: *conv3x3,
     inputs: [inception3b.branch3.0, inception3b.branch3.1.conv.weight]}
  - {name: inception3b.branch3.1.bn, <<: *norm,
     inputs: [inception3b.branch3.1.conv, inception3b.branch3.1.bn.weight,
              inception3b.branch3.1.bn.bias, inception3b.branch3.1.bn.running_mean,
              inception3b.branch3.1.bn.running_var]}
  - {name: inception3b.branch3.1, op: Relu, inputs: [inception3b.branch3.1.bn]}
  - {name: inception3b.branch4.0, <<: *pool, inputs: [inception3a]}
  - {name: inception3b.branch4.1.conv, <<: *conv1x1,
     inputs: [inception3b.branch4.0, inception3b.branch4.1.conv.weight]}
  - {name: inception3b.branch4.1.bn, <<: *norm,
     inputs: [inception3b.branch4.1.conv, inception3b.branch4.1.bn.weight,
              inception3b.branch4.1.bn.bias, inception3b.branch4.1.bn.running_mean,
              inception3b.branch4.1.bn.running_var]}
  - {name: inception3b.branch4.1, op: Relu, inputs: [inception3b.branch4.1.bn]}
  - {name: inception3b, op: ConcatV2,
     inputs: [inception3b.branch1, inception3b.branch2.1, inception3b.branch3.1,
              inception3b.branch4.1, 1]}
  - {name: maxpool3, <<: *shrink, inputs: [inception3b]}

  # Inception 4a: 192 + 208 + 48 + 64 channels at 14x14
  - {name: inception4a.branch1.conv, <<: *conv1x1,
     inputs: [maxpool3, inception4a.branch1.conv.weight]}
  - {name: inception4a.branch1.bn, <<: *norm,
     inputs: [inception4a.branch1.conv, inception4a.branch1.bn.weight, inception4a.branch1.bn.bias,
              inception4a.branch1.bn.running_mean, inception4a.branch1.bn.running_var]}
  - {name: inception4a.branch1, op: Relu, inputs: [inception4a.branch1.bn]}
  - {name: inception4a.branch2.0.conv, <<: *conv1x1,
     inputs: [maxpool3, inception4a.branch2.0.conv.weight]}
  - {name: inception4a.branch2.0.bn, <<: *norm,
     inputs: [inception4a.branch2.0.conv, inception4a.branch2.0.bn.weight,
              inception4a.branch2.0.bn.bias, inception4a.branch2.0.bn.running_mean,
              inception4a.branch2.0.bn.running_var]}
  - {name: inception4a.branch2.0, op: Relu, inputs: [inception4a.branch2.0.bn]}
  - {name: inception4a.branch2.1.conv, <<: *conv3x3,
     inputs: [inception4a.branch2.0, inception4a.branch2.1.conv.weight]}
  - {name: inception4a.branch2.1.bn, <<: *norm,
     inputs: [inception4a.branch2.1.conv, inception4a.branch2.1.bn.weight,
              inception4a.branch2.1.bn.bias, inception4a.branch2.1.bn.running_mean,
              inception4a.branch2.1.bn.running_var]}
  - {name: inception4a.branch2.1, op: Relu, inputs: [inception4a.branch2.1.bn]}
  - {name: inception4a.branch3.0.conv, <<: *conv1x1,
     inputs: [maxpool3, inception4a.branch3.0.conv.weight]}
  - {name: inception4a.branch3.0.bn, <<: *norm,
     inputs: [inception4a.branch3.0.conv, inception4a.branch3.0.bn.weight,
              inception4a.branch3.0.bn.bias, inception4a.branch3.0.bn.running_mean,
              inception4a.branch3.0.bn.running_var]}
  - {name: inception4a.branch3.0, op: Relu, inputs: [inception4a.branch3.0.bn]}
  - {name: inception4a.branch3.1.conv, <<: *conv3x3,
     inputs: [inception4a.branch3.0, inception4a.branch3.1.conv.weight]}
  - {name: inception4a.branch3.1.bn, <<: *norm,
     inputs: [inception4a.branch3.1.conv, inception4a.branch3.1.bn.weight,
              inception4a.branch3.1.bn.bias, inception4a.branch3.1.bn.running_mean,
              inception4a.branch3.1.bn.running_var]}
  - {name: inception4a.branch3.1, op: Relu, inputs: [inception4a.branch3.1.bn]}
  - {name: inception4a.branch4.0, <<: *pool, inputs: [maxpool3]}
  - {name: inception4a.branch4.1.conv, <<: *conv1x1,
     inputs: [inception4a.branch4.0, inception4a.branch4.1.conv.weight]}
  - {name: inception4a.branch4.1.bn, <<: *norm,
     inputs: [inception4a.branch4.1.conv, inception4a.branch4.1.bn.weight,
              inception4a.branch4.1.bn.bias, inception4a.branch4.1.bn.running_mean,
              inception4a.branch4.1.bn.running_var]}
  - {name: inception4a.branch4.1, op: Relu, inputs: [inception4a.branch4.1.bn]}
  - {name: inception4a, op: ConcatV2,
     inputs: [inception4a.branch1, inception4a.branch2.1, inception4a.branch3.1,
              inception4a.branch4.1, 1]}

  # Inception 4b: 160 + 224 + 64 + 64 channels at 14x14
  - {name: inception4b.branch1.conv, <<: *conv1x1,
     inputs: [inception4a, inception4b.branch1.conv.weight]}
  - {name: inception4b.branch1.bn, <<: *norm,
     inputs: [inception4b.branch1.conv, inception4b.branch1.bn.weight, inception4b.branch1.bn.bias,
              inception4b.branch1.bn.running_mean, inception4b.branch1.bn.running_var]}
  - {name: inception4b.branch1, op: Relu, inputs: [inception4b.branch1.bn]}
  - {name: inception4b.branch2.0.conv, <<: *conv1x1,
     inputs: [inception4a, inception4b.branch2.0.conv.weight]}
  - {name: inception4b.branch2.0.bn, <<: *norm,
     inputs: [inception4b.branch2.0.conv, inception4b.branch2.0.bn.weight,
              inception4b.branch2.0.bn.bias, inception4b.branch2.0.bn.running_mean,
              inception4b.branch2.0.bn.running_var]}
  - {name: inception4b.branch2.0, op: Relu, inputs: [inception4b.branch2.0.bn]}
  - {name: inception4b.branch2.1.conv, <<: *conv3x3,
     inputs: [inception4b.branch2.0, inception4b.branch2.1.conv.weight]}
  - {name: inception4b.branch2.1.bn, <<: *norm,
     inputs: [inception4b.branch2.1.conv, inception4b.branch2.1.bn.weight,
              inception4b.branch2.1.bn.bias, inception4b.branch2.1.bn.running_mean,
              inception4b.branch2.1.bn.running_var]}
  - {name: inception4b.branch2.1, op: Relu, inputs: [inception4b.branch2.1.bn]}
  - {name: inception4b.branch3.0.conv, <<: *conv1x1,
     inputs: [inception4a, inception4b.branch3.0.conv.weight]}
  - {name: inception4b.branch3.0.bn, <<: *norm,
     inputs: [inception4b.branch3.0.conv, inception4b.branch3.0.bn.weight,
              inception4b.branch3.0.bn.bias, inception4b.branch3.0.bn.running_mean,
              inception4b.branch3.0.bn.running_var]}
  - {name: inception4b.branch3.0, op: Relu, inputs: [inception4b.branch3.0.bn]}
  - {name: inception4b.branch3.1.conv, <<: *conv3x3,
     inputs: [inception4b.branch3.0, inception4b.branch3.1.conv.weight]}
  - {name: inception4b.branch3.1.bn, <<: *norm,
     inputs: [inception4b.branch3.1.conv, inception4b.branch3.1.bn.weight,
              inception4b.branch3.1.bn.bias, inception4b.branch3.1.bn.running_mean,
              inception4b.branch3.1.bn.running_var]}
  - {name: inception4b.branch3.1, op: Relu, inputs: [inception4b.branch3.1.bn]}
  - {name: inception4b.branch4.0, <<: *pool, inputs: [inception4a]}
  - {name: inception4b.branch4.1.conv, <<: *conv1x1,
     inputs: [inception4b.branch4.0, inception4b.branch4.1.conv.weight]}
  - {name: inception4b.branch4.1.bn, <<: *norm,
     inputs: [inception4b.branch4.1.conv, inception4b.branch4.1.bn.weight,
              inception4b.branch4.1.bn.bias, inception4b.branch4.1.bn.running_mean,
              inception4b.branch4.1.bn.running_var]}
  - {name: inception4b.branch4.1, op: Relu, inputs: [inception4b.branch4.1.bn]}
  - {name: inception4b, op: ConcatV2,
     inputs: [inception4b.branch1, inception4b.branch2.1, inception4b.branch3.1,
              inception4b.branch4.1, 1]}

  # Inception 4c: 128 + 256 + 64 + 64 channels at 14x14
  - {name: inception4c.branch1.conv, <<: *conv1x1,
     inputs: [inception4b, inception4c.branch1.conv.weight]}
  - {name: inception4c.branch1.bn, <<: *norm,
     inputs: [inception4c.branch1.conv, inception4c.branch1.bn.weight, inception4c.branch1.bn.bias,
              inception4c.branch1.bn.running_mean, inception4c.branch1.bn.running_var]}
  - {name: inception4c.branch1, op: Relu, inputs: [inception4c.branch1.bn]}
  - {name: inception4c.branch2.0.conv, <<: *conv1x1,
     inputs: [inception4b, inception4c.branch2.0.conv.weight]}
  - {name: inception4c.branch2.0.bn, <<: *norm,
     inputs: [inception4c.branch2.0.conv, inception4c.branch2.0.bn.weight,
              inception4c.branch2.0.bn.bias, inception4c.branch2.0.bn.running_mean,
              inception4c.branch2.0.bn.running_var]}
  - {name: inception4c.branch2.0, op: Relu, inputs: [inception4c.branch2.0.bn]}
  - {name: inception4c.branch2.1.conv, <<: *conv3x3,
     inputs: [inception4c.branch2.0, inception4c.branch2.1.conv.weight]}
  - {name: inception4c.branch2.1.bn, <<: *norm,
     inputs: [inception4c.branch2.1.conv, inception4c.branch2.1.bn.weight,
              inception4c.branch2.1.bn.bias, inception4c.branch2.1.bn.running_mean,
              inception4c.branch2.1.bn.running_var]}
  - {name: inception4c.branch2.1, op: Relu, inputs: [inception4c.branch2.1.bn]}
  - {name: inception4c.branch3.0.conv, <<: *conv1x1,
     inputs: [inception4b, inception4c.branch3.0.conv.weight]}
  - {name: inception4c.branch3.0.bn, <<: *norm,
     inputs: [inception4c.branch3.0.conv, inception4c.branch3.0.bn.weight,
              inception4c.branch3.0.bn.bias, inception4c.branch3.0.bn.running_mean,
              inception4c.branch3.0.bn.running_var]}
  - {name: inception4c.branch3.0, op: Relu, inputs: [inception4c.branch3.0.bn]}
  - {name: inception4c.branch3.1.conv, <<: *conv3x3,
     inputs: [inception4c.branch3.0, inception4c.branch3.1.conv.weight]}
  - {name: inception4c.branch3.1.bn, <<: *norm,
     inputs: [inception4c.branch3.1.conv, inception4c.branch3.1.bn.weight,
              inception4c.branch3.1.bn.bias, inception4c.branch3.1.bn.running_mean,
              inception4c.branch3.1.bn.running_var]}
  - {name: inception4c.branch3.1, op: Relu, inputs: [inception4c.branch3.1.bn]}
  - {name: inception4c.branch4.0, <<: *pool, inputs: [inception4b]}
  - {name: inception4c.branch4.1.conv, <<: *conv1x1,
     inputs: [inception4c.branch4.0, inception4c.branch4.1.conv.weight]}
  - {name: inception4c.branch4.1.bn, <<: *norm,
     inputs: [inception4c.branch4.1.conv, inception4c.branch4.1.bn.weight,
              inception4c.branch4.1.bn.bias, inception4c.branch4.1.bn.running_mean,
              inception4c.branch4.1.bn.running_var]}
  - {name: inception4c.branch4.1, op: Relu, inputs: [inception4c.branch4.1.bn]}
  - {name: inception4c, op: ConcatV2,
     inputs: [inception4c.branch1, inception4c.branch2.1, inception4c.branch3.1,
              inception4c.branch4.1, 1]}

  # Inception 4d: 112 + 288 + 64 + 64 channels at 14x14
  - {name: inception4d.branch1.conv, <<: *conv1x1,
     inputs: [inception4c, inception4d.branch1.conv.weight]}
  - {name: inception4d.branch1.bn, <<: *norm,
     inputs: [inception4d.branch1.conv, inception4d.branch1.bn.weight, inception4d.branch1.bn.bias,
              inception4d.branch1.bn.running_mean, inception4d.branch1.bn.running_var]}
  - {name: inception4d.branch1, op: Relu, inputs: [inception4d.branch1.bn]}
  - {name: inception4d.branch2.0.conv, <<: *conv1x1,
     inputs: [inception4c, inception4d.branch2.0.conv.weight]}
  - {name: inception4d.branch2.0.bn, <<: *norm,
     inputs: [inception4d.branch2.0.conv, inception4d.branch2.0.bn.weight,
              inception4d.branch2.0.bn.bias, inception4d.branch2.0.bn.running_mean,
              inception4d.branch2.0.bn.running_var]}
  - {name: inception4d.branch2.0, op: Relu, inputs: [inception4d.branch2.0.bn]}
  - {name: inception4d.branch2.1.conv, <<: *conv3x3,
     inputs: [inception4d.branch2.0, inception4d.branch2.1.conv.weight]}
  - {name: inception4d.branch2.1.bn, <<: *norm,
     inputs: [inception4d.branch2.1.conv, inception4d.branch2.1.bn.weight,
              inception4d.branch2.1.bn.bias, inception4d.branch2.1.bn.running_mean,
              inception4d.branch2.1.bn.running_var]}
  - {name: inception4d.branch2.1, op: Relu, inputs: [inception4d.branch2.1.bn]}
  - {name: inception4d.branch3.0.conv, <<: *conv1x1,
     inputs: [inception4c, inception4d.branch3.0.conv.weight]}
  - {name: inception4d.branch3.0.bn, <<: *norm,
     inputs: [inception4d.branch3.0.conv, inception4d.branch3.0.bn.weight,
              inception4d.branch3.0.bn.bias, inception4d.branch3.0.bn.running_mean,
              inception4d.branch3.0.bn.running_var]}
  - {name: inception4d.branch3.0, op: Relu, inputs: [inception4d.branch3.0.bn]}
  - {name: inception4d.branch3.1.conv, <<: *conv3x3,
     inputs: [inception4d.branch3.0, inception4d.branch3.1.conv.weight]}
  - {name: inception4d.branch3.1.bn, <<: *norm,
     inputs: [inception4d.branch3.1.conv, inception4d.branch3.1.bn.weight,
              inception4d.branch3.1.bn.bias, inception4d.branch3.1.bn.running_mean,
              inception4d.branch3.1.bn.running_var]}
  - {name: inception4d.branch3.1, op: Relu, inputs: [inception4d.branch3.1.bn]}
  - {name: inception4d.branch4.0, <<: *pool, inputs: [inception4c]}
  - {name: inception4d.branch4.1.conv, <<: *conv1x1,
     inputs: [inception4d.branch4.0, inception4d.branch4.1.conv.weight]}
  - {name: inception4d.branch4.1.bn, <<: *norm,
     inputs: [inception4d.branch4.1.conv, inception4d.branch4.1.bn.weight,
              inception4d.branch4.1.bn.bias, inception4d.branch4.1.bn.running_mean,
              inception4d.branch4.1.bn.running_var]}
  - {name: inception4d.branch4.1, op: Relu, inputs: [inception4d.branch4.1.bn]}
  - {name: inception4d, op: ConcatV2,
     inputs: [inception4d.branch1, inception4d.branch2.1, inception4d.branch3.1,
              inception4d.branch4.1, 1]}

  # Inception 4e: 256 + 320 + 128 + 128 channels at 14x14
  - {name: inception4e.branch1.conv, <<: *conv1x1,
     inputs: [inception4d, inception4e.branch1.conv.weight]}
  - {name: inception4e.branch1.bn, <<: *norm,
     inputs: [inception4e.branch1.conv, inception4e.branch1.bn.weight, inception4e.branch1.bn.bias,
              inception4e.branch1.bn.running_mean, inception4e.branch1.bn.running_var]}
  - {name: inception4e.branch1, op: Relu, inputs: [inception4e.branch1.bn]}
  - {name: inception4e.branch2.0.conv, <<: *conv1x1,
     inputs: [inception4d, inception4e.branch2.0.conv.weight]}
  - {name: inception4e.branch2.0.bn, <<: *norm,
     inputs: [inception4e.branch2.0.conv, inception4e.branch2.0.bn.weight,
              inception4e.branch2.0.bn.bias, inception4e.branch2.0.bn.running_mean,
              inception4e.branch2.0.bn.running_var]}
  - {name: inception4e.branch2.0, op: Relu, inputs: [inception4e.branch2.0.bn]}
  - {name: inception4e.branch2.1.conv, <<: *conv3x3,
     inputs: [inception4e.branch2.0, inception4e.branch2.1.conv.weight]}
  - {name: inception4e.branch2.1.bn, <<: *norm,
     inputs: [inception4e.branch2.1.conv, inception4e.branch2.1.bn.weight,
              inception4e.branch2.1.bn.bias, inception4e.branch2.1.bn.running_mean,
              inception4e.branch2.1.bn.running_var]}
  - {name: inception4e.branch2.1, op: Relu, inputs: [inception4e.branch2.1.bn]}
  - {name: inception4e.branch3.0.conv, <<: *conv1x1,
     inputs: [inception4d, inception4e.branch3.0.conv.weight]}
  - {name: inception4e.branch3.0.bn, <<: *norm,
     inputs: [inception4e.branch3.0.conv, inception4e.branch3.0.bn.weight,
              inception4e.branch3.0.bn.bias, inception4e.branch3.0.bn.running_mean,
              inception4e.branch3.0.bn.running_var]}
  - {name: inception4e.branch3.0, op: Relu, inputs: [inception4e.branch3.0.bn]}
  - {name: inception4e.branch3.1.conv, <<: *conv3x3,
     inputs: [inception4e.branch3.0, inception4e.branch3.1.conv.weight]}
  - {name: inception4e.branch3.1.bn, <<: *norm,
     inputs: [inception4e.branch3.1.conv, inception4e.branch3.1.bn.weight,
              inception4e.branch3.1.bn.bias, inception4e.branch3.1.bn.running_mean,
              inception4e.branch3.1.bn.running_var]}
  - {name: inception4e.branch3.1, op: Relu, inputs: [inception4e.branch3.1.bn]}
  - {name: inception4e.branch4.0, <<: *pool, inputs: [inception4d]}
  - {name: inception4e.branch4.1.conv, <<: *conv1x1,
     inputs: [inception4e.branch4.0, inception4e.branch4.1.conv.weight]}
  - {name: inception4e.branch4.1.bn, <<: *norm,
     inputs: [inception4e.branch4.1.conv, inception4e.branch4.1.bn.weight,
              inception4e.branch4.1.bn.bias, inception4e.branch4.1.bn.running_mean,
              inception4e.branch4.1.bn.running_var]}
  - {name: inception4e.branch4.1, op: Relu, inputs: [inception4e.branch4.1.bn]}
  - {name: inception4e, op: ConcatV2,
     inputs: [inception4e.branch1, inception4e.branch2.1, inception4e.branch3.1,
              inception4e.branch4.1, 1]}
  - {name: maxpool4, <<: *pool, ksize: 2, strides: 2, padding: VALID, inputs: [inception4e]}

  # Inception 5a: 256 + 320 + 128 + 128 channels at 7x7
  - {name: inception5a.branch1.conv, <<: *conv1x1,
     inputs: [maxpool4, inception5a.branch1.conv.weight]}
  - {name: inception5a.branch1.bn, <<: *norm,
     inputs: [inception5a.branch1.conv, inception5a.branch1.bn.weight, inception5a.branch1.bn.bias,
              inception5a.branch1.bn.running_mean, inception5a.branch1.bn.running_var]}
  - {name: inception5a.branch1, op: Relu, inputs: [inception5a.branch1.bn]}
  - {name: inception5a.branch2.0.conv, <<: *conv1x1,
     inputs: [maxpool4, inception5a.branch2.0.conv.weight]}
  - {name: inception5a.branch2.0.bn, <<: *norm,
     inputs: [inception5a.branch2.0.conv, inception5a.branch2.0.bn.weight,
              inception5a.branch2.0.bn.bias, inception5a.branch2.0.bn.running_mean,
              inception5a.branch2.0.bn.running_var]}
  - {name: inception5a.branch2.0, op: Relu, inputs: [inception5a.branch2.0.bn]}
  - {name: inception5a.branch2.1.conv, <<: *conv3x3,
     inputs: [inception5a.branch2.0, inception5a.branch2.1.conv.weight]}
  - {name: inception5a.branch2.1.bn, <<: *norm,
     inputs: [inception5a.branch2.1.conv, inception5a.branch2.1.bn.weight,
              inception5a.branch2.1.bn.bias, inception5a.branch2.1.bn.running_mean,
              inception5a.branch2.1.bn.running_var]}
  - {name: inception5a.branch2.1, op: Relu, inputs: [inception5a.branch2.1.bn]}
  - {name: inception5a.branch3.0.conv, <<: *conv1x1,
     inputs: [maxpool4, inception5a.branch3.0.conv.weight]}
  - {name: inception5a.branch3.0.bn, <<: *norm,
     inputs: [inception5a.branch3.0.conv, inception5a.branch3.0.bn.weight,
              inception5a.branch3.0.bn.bias, inception5a.branch3.0.bn.running_mean,
              inception5a.branch3.0.bn.running_var]}
  - {name: inception5a.branch3.0, op: Relu, inputs: [inception5a.branch3.0.bn]}
  - {name: inception5a.branch3.1.conv, <<: *conv3x3,
     inputs: [inception5a.branch3.0, inception5a.branch3.1.conv.weight]}
  - {name: inception5a.branch3.1.bn, <<: *norm,
     inputs: [inception5a.branch3.1.conv, inception5a.branch3.1.bn.weight,
              inception5a.branch3.1.bn.bias, inception5a.branch3.1.bn.running_mean,
              inception5a.branch3.1.bn.running_var]}
  - {name: inception5a.branch3.1, op: Relu, inputs: [inception5a.branch3.1.bn]}
  - {name: inception5a.branch4.0, <<: *pool, inputs: [maxpool4]}
  - {name: inception5a.branch4.1.conv, <<: *conv1x1,
     inputs: [inception5a.branch4.0, inception5a.branch4.1.conv.weight]}
  - {name: inception5a.branch4.1.bn, <<: *norm,
     inputs: [inception5a.branch4.1.conv, inception5a.branch4.1.bn.weight,
              inception5a.branch4.1.bn.bias, inception5a.branch4.1.bn.running_mean,
              inception5a.branch4.1.bn.running_var]}
  - {name: inception5a.branch4.1, op: Relu, inputs: [inception5a.branch4.1.bn]}
  - {name: inception5a, op: ConcatV2,
     inputs: [inception5a.branch1, inception5a.branch2.1, inception5a.branch3.1,
              inception5a.branch4.1, 1]}

  # Inception 5b: 384 + 384 + 128 + 128 channels at 7x7
  - {name: inception5b.branch1.conv, <<: *conv1x1,
     inputs: [inception5a, inception5b.branch1.conv.weight]}
  - {name: inception5b.branch1.bn, <<: *norm,
     inputs: [inception5b.branch1.conv, inception5b.branch1.bn.weight, inception5b.branch1.bn.bias,
              inception5b.branch1.bn.running_mean, inception5b.branch1.bn.running_var]}
  - {name: inception5b.branch1, op: Relu, inputs: [inception5b.branch1.bn]}
  - {name: inception5b.branch2.0.conv, <<: *conv1x1,
     inputs: [inception5a, inception5b.branch2.0.conv.weight]}
  - {name: inception5b.branch2.0.bn, <<: *norm,
     inputs: [inception5b.branch2.0.conv, inception5b.branch2.0.bn.weight,
              inception5b.branch2.0.bn.bias, inception5b.branch2.0.bn.running_mean,
              inception5b.branch2.0.bn.running_var]}
  - {name: inception5b.branch2.0, op: Relu, inputs: [inception5b.branch2.0.bn]}
  - {name: inception5b.branch2.1.conv, <<: *conv3x3,
     inputs: [inception5b.branch2.0, inception5b.branch2.1.conv.weight]}
  - {name: inception5b.branch2.1.bn, <<: *norm,
     inputs: [inception5b.branch2.1.conv, inception5b.branch2.1.bn.weight,
              inception5b.branch2.1.bn.bias, inception5b.branch2.1.bn.running_mean,
              inception5b.branch2.1.bn.running_var]}
  - {name: inception5b.branch2.1, op: Relu, inputs: [inception5b.branch2.1.bn]}
  - {name: inception5b.branch3.0.conv, <<: *conv1x1,
     inputs: [inception5a, inception5b.branch3.0.conv.weight]}
  - {name: inception5b.branch3.0.bn, <<: *norm,
     inputs: [inception5b.branch3.0.conv, inception5b.branch3.0.bn.weight,
              inception5b.branch3.0.bn.bias, inception5b.branch3.0.bn.running_mean,
              inception5b.branch3.0.bn.running_var]}
  - {name: inception5b.branch3.0, op: Relu, inputs: [inception5b.branch3.0.bn]}
  - {name: inception5b.branch3.1.conv, <<: *conv3x3,
     inputs: [inception5b.branch3.0, inception5b.branch3.1.conv.weight]}
  - {name: inception5b.branch3.1.bn, <<: *norm,
     inputs: [inception5b.branch3.1.conv, inception5b.branch3.1.bn.weight,
              inception5b.branch3.1.bn.bias, inception5b.branch3.1.bn.running_mean,
              inception5b.branch3.1.bn.running_var]}
  - {name: inception5b.branch3.1, op: Relu, inputs: [inception5b.branch3.1.bn]}
  - {name: inception5b.branch4.0, <<: *pool, inputs: [inception5a]}
  - {name: inception5b.branch4.1.conv, <<: *conv1x1,
     inputs: [inception5b.branch4.0, inception5b.branch4.1.conv.weight]}
  - {name: inception5b.branch4.1.bn, <<: *norm,
     inputs: [inception5b.branch4.1.conv, inception5b.branch4.1.bn.weight,
              inception5b.branch4.1.bn.bias, inception5b.branch4.1.bn.running_mean,
              inception5b.branch4.1.bn.running_var]}
  - {name: inception5b.branch4.1, op: Relu, inputs: [inception5b.branch4.1.bn]}
  - {name: inception5b, op: ConcatV2,
     inputs: [inception5b.branch1, inception5b.branch2.1, inception5b.branch3.1,
              inception5b.branch4.1, 1]}

  # Classifier
  - {name: avgpool, op: Mean, inputs: [inception5b, [2, 3]]}
  - {name: fc, op: MatMul, transpose_b: true, inputs: [avgpool, fc.weight]}
  - {name: logits, op: BiasAdd, inputs: [fc, fc.bias]}

outputs: [logits]
