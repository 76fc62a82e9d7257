# ResNet-50 for training: resnet50.yaml with a label, a loss and an optimizer.
# The two graphs read the same weights.
#
#   weft bench graphs/resnet50_train.yaml --dim batch=16
weft: 1
name: resnet50_train

x-ops:
  - &conv1x1 {op: Conv2D, data_format: NCHW, filter_format: OIHW, padding: VALID}
  - &conv3x3 {<<: *conv1x1, padding: 1}
  - &conv7x7 {<<: *conv1x1, padding: 3}
  - &norm {op: FusedBatchNormV3, data_format: NCHW, is_training: auto, epsilon: 1.0e-5,
           exponential_avg_factor: 0.1}

x-vectors:
  - [&zeros64 {shape: [64], init: zeros}, &ones64 {shape: [64], init: ones}]
  - [&zeros128 {shape: [128], init: zeros}, &ones128 {shape: [128], init: ones}]
  - [&zeros256 {shape: [256], init: zeros}, &ones256 {shape: [256], init: ones}]
  - [&zeros512 {shape: [512], init: zeros}, &ones512 {shape: [512], init: ones}]
  - [&zeros1024 {shape: [1024], init: zeros}, &ones1024 {shape: [1024], init: ones}]
  - [&zeros2048 {shape: [2048], init: zeros}, &ones2048 {shape: [2048], init: ones}]

inputs:
  image:
    shape: [batch, 3, 224, 224]
    pixels: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], resize: 235}
  label: {shape: [batch], dtype: int64}

variables:
  # Stem: 224x224 to 56x56
  conv1.weight: {shape: [64, 3, 7, 7], init: he_normal}
  bn1.weight: *ones64
  bn1.bias: *zeros64
  bn1.running_mean: *zeros64
  bn1.running_var: *ones64

  # Stage 1, block 0: 256 channels at 56x56
  layer1.0.conv1.weight: {shape: [64, 64, 1, 1], init: he_normal}
  layer1.0.bn1.weight: *ones64
  layer1.0.bn1.bias: *zeros64
  layer1.0.bn1.running_mean: *zeros64
  layer1.0.bn1.running_var: *ones64
  layer1.0.conv2.weight: {shape: [64, 64, 3, 3], init: he_normal}
  layer1.0.bn2.weight: *ones64
  layer1.0.bn2.bias: *zeros64
  layer1.0.bn2.running_mean: *zeros64
  layer1.0.bn2.running_var: *ones64
  layer1.0.conv3.weight: {shape: [256, 64, 1, 1], init: he_normal}
  layer1.0.bn3.weight: *ones256
  layer1.0.bn3.bias: *zeros256
  layer1.0.bn3.running_mean: *zeros256
  layer1.0.bn3.running_var: *ones256
  layer1.0.downsample.0.weight: {shape: [256, 64, 1, 1], init: he_normal}
  layer1.0.downsample.1.weight: *ones256
  layer1.0.downsample.1.bias: *zeros256
  layer1.0.downsample.1.running_mean: *zeros256
  layer1.0.downsample.1.running_var: *ones256

  # Stage 1, block 1: 256 channels at 56x56
  layer1.1.conv1.weight: {shape: [64, 256, 1, 1], init: he_normal}
  layer1.1.bn1.weight: *ones64
  layer1.1.bn1.bias: *zeros64
  layer1.1.bn1.running_mean: *zeros64
  layer1.1.bn1.running_var: *ones64
  layer1.1.conv2.weight: {shape: [64, 64, 3, 3], init: he_normal}
  layer1.1.bn2.weight: *ones64
  layer1.1.bn2.bias: *zeros64
  layer1.1.bn2.running_mean: *zeros64
  layer1.1.bn2.running_var: *ones64
  layer1.1.conv3.weight: {shape: [256, 64, 1, 1], init: he_normal}
  layer1.1.bn3.weight: *ones256
  layer1.1.bn3.bias: *zeros256
  layer1.1.bn3.running_mean: *zeros256
  layer1.1.bn3.running_var: *ones256

  # Stage 1, block 2: 256 channels at 56x56
  layer1.2.conv1.weight: {shape: [64, 256, 1, 1], init: he_normal}
  layer1.2.bn1.weight: *ones64
  layer1.2.bn1.bias: *zeros64
  layer1.2.bn1.running_mean: *zeros64
  layer1.2.bn1.running_var: *ones64
  layer1.2.conv2.weight: {shape: [64, 64, 3, 3], init: he_normal}
  layer1.2.bn2.weight: *ones64
  layer1.2.bn2.bias: *zeros64
  layer1.2.bn2.running_mean: *zeros64
  layer1.2.bn2.running_var: *ones64
  layer1.2.conv3.weight: {shape: [256, 64, 1, 1], init: he_normal}
  layer1.2.bn3.weight: *ones256
  layer1.2.bn3.bias: *zeros256
  layer1.2.bn3.running_mean: *zeros256
  layer1.2.bn3.running_var: *ones256

  # Stage 2, block 0: 512 channels at 28x28
  layer2.0.conv1.weight: {shape: [128, 256, 1, 1], init: he_normal}
  layer2.0.bn1.weight: *ones128
  layer2.0.bn1.bias: *zeros128
  layer2.0.bn1.running_mean: *zeros128
  layer2.0.bn1.running_var: *ones128
  layer2.0.conv2.weight: {shape: [128, 128, 3, 3], init: he_normal}
  layer2.0.bn2.weight: *ones128
  layer2.0.bn2.bias: *zeros128
  layer2.0.bn2.running_mean: *zeros128
  layer2.0.bn2.running_var: *ones128
  layer2.0.conv3.weight: {shape: [512, 128, 1, 1], init: he_normal}
  layer2.0.bn3.weight: *ones512
  layer2.0.bn3.bias: *zeros512
  layer2.0.bn3.running_mean: *zeros512
  layer2.0.bn3.running_var: *ones512
  layer2.0.downsample.0.weight: {shape: [512, 256, 1, 1], init: he_normal}
  layer2.0.downsample.1.weight: *ones512
  layer2.0.downsample.1.bias: *zeros512
  layer2.0.downsample.1.running_mean: *zeros512
  layer2.0.downsample.1.running_var: *ones512

  # Stage 2, block 1: 512 channels at 28x28
  layer2.1.conv1.weight: {shape: [128, 512, 1, 1], init: he_normal}
  layer2.1.bn1.weight: *ones128
  layer2.1.bn1.bias: *zeros128
  layer2.1.bn1.running_mean: *zeros128
  layer2.1.bn1.running_var: *ones128
  layer2.1.conv2.weight: {shape: [128, 128, 3, 3], init: he_normal}
  layer2.1.bn2.weight: *ones128
  layer2.1.bn2.bias: *zeros128
  layer2.1.bn2.running_mean: *zeros128
  layer2.1.bn2.running_var: *ones128
  layer2.1.conv3.weight: {shape: [512, 128, 1, 1], init: he_normal}
  layer2.1.bn3.weight: *ones512
  layer2.1.bn3.bias: *zeros512
  layer2.1.bn3.running_mean: *zeros512
  layer2.1.bn3.running_var: *ones512

  # Stage 2, block 2: 512 channels at 28x28
  layer2.2.conv1.weight: {shape: [128, 512, 1, 1], init: he_normal}
  layer2.2.bn1.weight: *ones128
  layer2.2.bn1.bias: *zeros128
  layer2.2.bn1.running_mean: *zeros128
  layer2.2.bn1.running_var: *ones128
  layer2.2.conv2.weight: {shape: [128, 128, 3, 3], init: he_normal}
  layer2.2.bn2.weight: *ones128
  layer2.2.bn2.bias: *zeros128
  layer2.2.bn2.running_mean: *zeros128
  layer2.2.bn2.running_var: *ones128
  layer2.2.conv3.weight: {shape: [512, 128, 1, 1], init: he_normal}
  layer2.2.bn3.weight: *ones512
  layer2.2.bn3.bias: *zeros512
  layer2.2.bn3.running_mean: *zeros512
  layer2.2.bn3.running_var: *ones512

  # Stage 2, block 3: 512 channels at 28x28
  layer2.3.conv1.weight: {shape: [128, 512, 1, 1], init: he_normal}
  layer2.3.bn1.weight: *ones128
  layer2.3.bn1.bias: *zeros128
  layer2.3.bn1.running_mean: *zeros128
  layer2.3.bn1.running_var: *ones128
  layer2.3.conv2.weight: {shape: [128, 128, 3, 3], init: he_normal}
  layer2.3.bn2.weight: *ones128
  layer2.3.bn2.bias: *zeros128
  layer2.3.bn2.running_mean: *zeros128
  layer2.3.bn2.running_var: *ones128
  layer2.3.conv3.weight: {shape: [512, 128, 1, 1], init: he_normal}
  layer2.3.bn3.weight: *ones512
  layer2.3.bn3.bias: *zeros512
  layer2.3.bn3.running_mean: *zeros512
  layer2.3.bn3.running_var: *ones512

  # Stage 3, block 0: 1024 channels at 14x14
  layer3.0.conv1.weight: {shape: [256, 512, 1, 1], init: he_normal}
  layer3.0.bn1.weight: *ones256
  layer3.0.bn1.bias: *zeros256
  layer3.0.bn1.running_mean: *zeros256
  layer3.0.bn1.running_var: *ones256
  layer3.0.conv2.weight: {shape: [256, 256, 3, 3], init: he_normal}
  layer3.0.bn2.weight: *ones256
  layer3.0.bn2.bias: *zeros256
  layer3.0.bn2.running_mean: *zeros256
  layer3.0.bn2.running_var: *ones256
  layer3.0.conv3.weight: {shape: [1024, 256, 1, 1], init: he_normal}
  layer3.0.bn3.weight: *ones1024
  layer3.0.bn3.bias: *zeros1024
  layer3.0.bn3.running_mean: *zeros1024
  layer3.0.bn3.running_var: *ones1024
  layer3.0.downsample.0.weight: {shape: [1024, 512, 1, 1], init: he_normal}
  layer3.0.downsample.1.weight: *ones1024
  layer3.0.downsample.1.bias: *zeros1024
  layer3.0.downsample.1.running_mean: *zeros1024
  layer3.0.downsample.1.running_var: *ones1024

  # Stage 3, block 1: 1024 channels at 14x14
  layer3.1.conv1.weight: {shape: [256, 1024, 1, 1], init: he_normal}
  layer3.1.bn1.weight: *ones256
  layer3.1.bn1.bias: *zeros256
  layer3.1.bn1.running_mean: *zeros256
  layer3.1.bn1.running_var: *ones256
  layer3.1.conv2.weight: {shape: [256, 256, 3, 3], init: he_normal}
  layer3.1.bn2.weight: *ones256
  layer3.1.bn2.bias: *zeros256
  layer3.1.bn2.running_mean: *zeros256
  layer3.1.bn2.running_var: *ones256
  layer3.1.conv3.weight: {shape: [1024, 256, 1, 1], init: he_normal}
  layer3.1.bn3.weight: *ones1024
  layer3.1.bn3.bias: *zeros1024
  layer3.1.bn3.running_mean: *zeros1024
  layer3.1.bn3.running_var: *ones1024

  # Stage 3, block 2: 1024 channels at 14x14
  layer3.2.conv1.weight: {shape: [256, 1024, 1, 1], init: he_normal}
  layer3.2.bn1.weight: *ones256
  layer3.2.bn1.bias: *zeros256
  layer3.2.bn1.running_mean: *zeros256
  layer3.2.bn1.running_var: *ones256
  layer3.2.conv2.weight: {shape: [256, 256, 3, 3], init: he_normal}
  layer3.2.bn2.weight: *ones256
  layer3.2.bn2.bias: *zeros256
  layer3.2.bn2.running_mean: *zeros256
  layer3.2.bn2.running_var: *ones256
  layer3.2.conv3.weight: {shape: [1024, 256, 1, 1], init: he_normal}
  layer3.2.bn3.weight: *ones1024
  layer3.2.bn3.bias: *zeros1024
  layer3.2.bn3.running_mean: *zeros1024
  layer3.2.bn3.running_var: *ones1024

  # Stage 3, block 3: 1024 channels at 14x14
  layer3.3.conv1.weight: {shape: [256, 1024, 1, 1], init: he_normal}
  layer3.3.bn1.weight: *ones256
  layer3.3.bn1.bias: *zeros256
  layer3.3.bn1.running_mean: *zeros256
  layer3.3.bn1.running_var: *ones256
  layer3.3.conv2.weight: {shape: [256, 256, 3, 3], init: he_normal}
  layer3.3.bn2.weight: *ones256
  layer3.3.bn2.bias: *zeros256
  layer3.3.bn2.running_mean: *zeros256
  layer3.3.bn2.running_var: *ones256
  layer3.3.conv3.weight: {shape: [1024, 256, 1, 1], init: he_normal}
  layer3.3.bn3.weight: *ones1024
  layer3.3.bn3.bias: *zeros1024
  layer3.3.bn3.running_mean: *zeros1024
  layer3.3.bn3.running_var: *ones1024

  # Stage 3, block 4: 1024 channels at 14x14
  layer3.4.conv1.weight: {shape: [256, 1024, 1, 1], init: he_normal}
  layer3.4.bn1.weight: *ones256
  layer3.4.bn1.bias: *zeros256
  layer3.4.bn1.running_mean: *zeros256
  layer3.4.bn1.running_var: *ones256
  layer3.4.conv2.weight: {shape: [256, 256, 3, 3], init: he_normal}
  layer3.4.bn2.weight: *ones256
  layer3.4.bn2.bias: *zeros256
  layer3.4.bn2.running_mean: *zeros256
  layer3.4.bn2.running_var: *ones256
  layer3.4.conv3.weight: {shape: [1024, 256, 1, 1], init: he_normal}
  layer3.4.bn3.weight: *ones1024
  layer3.4.bn3.bias: *zeros1024
  layer3.4.bn3.running_mean: *zeros1024
  layer3.4.bn3.running_var: *ones1024

  # Stage 3, block 5: 1024 channels at 14x14
  layer3.5.conv1.weight: {shape: [256, 1024, 1, 1], init: he_normal}
  layer3.5.bn1.weight: *ones256
  layer3.5.bn1.bias: *zeros256
  layer3.5.bn1.running_mean: *zeros256
  layer3.5.bn1.running_var: *ones256
  layer3.5.conv2.weight: {shape: [256, 256, 3, 3], init: he_normal}
  layer3.5.bn2.weight: *ones256
  layer3.5.bn2.bias: *zeros256
  layer3.5.bn2.running_mean: *zeros256
  layer3.5.bn2.running_var: *ones256
  layer3.5.conv3.weight: {shape: [1024, 256, 1, 1], init: he_normal}
  layer3.5.bn3.weight: *ones1024
  layer3.5.bn3.bias: *zeros1024
  layer3.5.bn3.running_mean: *zeros1024
  layer3.5.bn3.running_var: *ones1024

  # Stage 4, block 0: 2048 channels at 7x7
  layer4.0.conv1.weight: {shape: [512, 1024, 1, 1], init: he_normal}
  layer4.0.bn1.weight: *ones512
  layer4.0.bn1.bias: *zeros512
  layer4.0.bn1.running_mean: *zeros512
  layer4.0.bn1.running_var: *ones512
  layer4.0.conv2.weight: {shape: [512, 512, 3, 3], init: he_normal}
  layer4.0.bn2.weight: *ones512
  layer4.0.bn2.bias: *zeros512
  layer4.0.bn2.running_mean: *zeros512
  layer4.0.bn2.running_var: *ones512
  layer4.0.conv3.weight: {shape: [2048, 512, 1, 1], init: he_normal}
  layer4.0.bn3.weight: *ones2048
  layer4.0.bn3.bias: *zeros2048
  layer4.0.bn3.running_mean: *zeros2048
  layer4.0.bn3.running_var: *ones2048
  layer4.0.downsample.0.weight: {shape: [2048, 1024, 1, 1], init: he_normal}
  layer4.0.downsample.1.weight: *ones2048
  layer4.0.downsample.1.bias: *zeros2048
  layer4.0.downsample.1.running_mean: *zeros2048
  layer4.0.downsample.1.running_var: *ones2048

  # Stage 4, block 1: 2048 channels at 7x7
  layer4.1.conv1.weight: {shape: [512, 2048, 1, 1], init: he_normal}
  layer4.1.bn1.weight: *ones512
  layer4.1.bn1.bias: *zeros512
  layer4.1.bn1.running_mean: *zeros512
  layer4.1.bn1.running_var: *ones512
  layer4.1.conv2.weight: {shape: [512, 512, 3, 3], init: he_normal}
  layer4.1.bn2.weight: *ones512
  layer4.1.bn2.bias: *zeros512
  layer4.1.bn2.running_mean: *zeros512
  layer4.1.bn2.running_var: *ones512
  layer4.1.conv3.weight: {shape: [2048, 512, 1, 1], init: he_normal}
  layer4.1.bn3.weight: *ones2048
  layer4.1.bn3.bias: *zeros2048
  layer4.1.bn3.running_mean: *zeros2048
  layer4.1.bn3.running_var: *ones2048

  # Stage 4, block 2: 2048 channels at 7x7
  layer4.2.conv1.weight: {shape: [512, 2048, 1, 1], init: he_normal}
  layer4.2.bn1.weight: *ones512
  layer4.2.bn1.bias: *zeros512
  layer4.2.bn1.running_mean: *zeros512
  layer4.2.bn1.running_var: *ones512
  layer4.2.conv2.weight: {shape: [512, 512, 3, 3], init: he_normal}
  layer4.2.bn2.weight: *ones512
  layer4.2.bn2.bias: *zeros512
  layer4.2.bn2.running_mean: *zeros512
  layer4.2.bn2.running_var: *ones512
  layer4.2.conv3.weight: {shape: [2048, 512, 1, 1], init: he_normal}
  layer4.2.bn3.weight: *ones2048
  layer4.2.bn3.bias: *zeros2048
  layer4.2.bn3.running_mean: *zeros2048
  layer4.2.bn3.running_var: *ones2048

  # Classifier
  fc.weight: {shape: [1000, 2048], init: glorot_uniform}
  fc.bias: {shape: [1000], init: zeros}

nodes:
  # Stem: 224x224 to 56x56
  - {name: conv1, <<: *conv7x7, strides: 2, inputs: [image, conv1.weight]}
  - {name: bn1, <<: *norm, inputs: [conv1, bn1.weight, bn1.bias, bn1.running_mean, bn1.running_var]}
  - {name: relu, op: Relu, inputs: [bn1]}
  - {name: maxpool, op: MaxPool, data_format: NCHW, ksize: 3, strides: 2, padding: 1,
     inputs: [relu]}

  # Stage 1, block 0: 256 channels at 56x56
  - {name: layer1.0.conv1, <<: *conv1x1, inputs: [maxpool, layer1.0.conv1.weight]}
  - {name: layer1.0.bn1, <<: *norm,
     inputs: [layer1.0.conv1, layer1.0.bn1.weight, layer1.0.bn1.bias, layer1.0.bn1.running_mean,
              layer1.0.bn1.running_var]}
  - {name: layer1.0.relu1, op: Relu, inputs: [layer1.0.bn1]}
  - {name: layer1.0.conv2, <<: *conv3x3, inputs: [layer1.0.relu1, layer1.0.conv2.weight]}
  - {name: layer1.0.bn2, <<: *norm,
     inputs: [layer1.0.conv2, layer1.0.bn2.weight, layer1.0.bn2.bias, layer1.0.bn2.running_mean,
              layer1.0.bn2.running_var]}
  - {name: layer1.0.relu2, op: Relu, inputs: [layer1.0.bn2]}
  - {name: layer1.0.conv3, <<: *conv1x1, inputs: [layer1.0.relu2, layer1.0.conv3.weight]}
  - {name: layer1.0.bn3, <<: *norm,
     inputs: [layer1.0.conv3, layer1.0.bn3.weight, layer1.0.bn3.bias, layer1.0.bn3.running_mean,
              layer1.0.bn3.running_var]}
  - {name: layer1.0.downsample.0, <<: *conv1x1, inputs: [maxpool, layer1.0.downsample.0.weight]}
  - {name: layer1.0.downsample.1, <<: *norm,
     inputs: [layer1.0.downsample.0, layer1.0.downsample.1.weight, layer1.0.downsample.1.bias,
              layer1.0.downsample.1.running_mean, layer1.0.downsample.1.running_var]}
  - {name: layer1.0.sum, op: AddV2, inputs: [layer1.0.bn3, layer1.0.downsample.1]}
  - {name: layer1.0, op: Relu, inputs: [layer1.0.sum]}

  # Stage 1, block 1: 256 channels at 56x56
  - {name: layer1.1.conv1, <<: *conv1x1, inputs: [layer1.0, layer1.1.conv1.weight]}
  - {name: layer1.1.bn1, <<: *norm,
     inputs: [layer1.1.conv1, layer1.1.bn1.weight, layer1.1.bn1.bias, layer1.1.bn1.running_mean,
              layer1.1.bn1.running_var]}
  - {name: layer1.1.relu1, op: Relu, inputs: [layer1.1.bn1]}
  - {name: layer1.1.conv2, <<: *conv3x3, inputs: [layer1.1.relu1, layer1.1.conv2.weight]}
  - {name: layer1.1.bn2, <<: *norm,
     inputs: [layer1.1.conv2, layer1.1.bn2.weight, layer1.1.bn2.bias, layer1.1.bn2.running_mean,
              layer1.1.bn2.running_var]}
  - {name: layer1.1.relu2, op: Relu, inputs: [layer1.1.bn2]}
  - {name: layer1.1.conv3, <<: *conv1x1, inputs: [layer1.1.relu2, layer1.1.conv3.weight]}
  - {name: layer1.1.bn3, <<: *norm,
     inputs: [layer1.1.conv3, layer1.1.bn3.weight, layer1.1.bn3.bias, layer1.1.bn3.running_mean,
              layer1.1.bn3.running_var]}
  - {name: layer1.1.sum, op: AddV2, inputs: [layer1.1.bn3, layer1.0]}
  - {name: layer1.1, op: Relu, inputs: [layer1.1.sum]}

  # Stage 1, block 2: 256 channels at 56x56
  - {name: layer1.2.conv1, <<: *conv1x1, inputs: [layer1.1, layer1.2.conv1.weight]}
  - {name: layer1.2.bn1, <<: *norm,
     inputs: [layer1.2.conv1, layer1.2.bn1.weight, layer1.2.bn1.bias, layer1.2.bn1.running_mean,
              layer1.2.bn1.running_var]}
  - {name: layer1.2.relu1, op: Relu, inputs: [layer1.2.bn1]}
  - {name: layer1.2.conv2, <<: *conv3x3, inputs: [layer1.2.relu1, layer1.2.conv2.weight]}
  - {name: layer1.2.bn2, <<: *norm,
     inputs: [layer1.2.conv2, layer1.2.bn2.weight, layer1.2.bn2.bias, layer1.2.bn2.running_mean,
              layer1.2.bn2.running_var]}
  - {name: layer1.2.relu2, op: Relu, inputs: [layer1.2.bn2]}
  - {name: layer1.2.conv3, <<: *conv1x1, inputs: [layer1.2.relu2, layer1.2.conv3.weight]}
  - {name: layer1.2.bn3, <<: *norm,
     inputs: [layer1.2.conv3, layer1.2.bn3.weight, layer1.2.bn3.bias, layer1.2.bn3.running_mean,
              layer1.2.bn3.running_var]}
  - {name: layer1.2.sum, op: AddV2, inputs: [layer1.2.bn3, layer1.1]}
  - {name: layer1.2, op: Relu, inputs: [layer1.2.sum]}

  # Stage 2, block 0: 512 channels at 28x28
  - {name: layer2.0.conv1, <<: *conv1x1, inputs: [layer1.2, layer2.0.conv1.weight]}
  - {name: layer2.0.bn1, <<: *norm,
     inputs: [layer2.0.conv1, layer2.0.bn1.weight, layer2.0.bn1.bias, layer2.0.bn1.running_mean,
              layer2.0.bn1.running_var]}
  - {name: layer2.0.relu1, op: Relu, inputs: [layer2.0.bn1]}
  - {name: layer2.0.conv2, <<: *conv3x3, strides: 2,
     inputs: [layer2.0.relu1, layer2.0.conv2.weight]}
  - {name: layer2.0.bn2, <<: *norm,
     inputs: [layer2.0.conv2, layer2.0.bn2.weight, layer2.0.bn2.bias, layer2.0.bn2.running_mean,
              layer2.0.bn2.running_var]}
  - {name: layer2.0.relu2, op: Relu, inputs: [layer2.0.bn2]}
  - {name: layer2.0.conv3, <<: *conv1x1, inputs: [layer2.0.relu2, layer2.0.conv3.weight]}
  - {name: layer2.0.bn3, <<: *norm,
     inputs: [layer2.0.conv3, layer2.0.bn3.weight, layer2.0.bn3.bias, layer2.0.bn3.running_mean,
              layer2.0.bn3.running_var]}
  - {name: layer2.0.downsample.0, <<: *conv1x1, strides: 2,
     inputs: [layer1.2, layer2.0.downsample.0.weight]}
  - {name: layer2.0.downsample.1, <<: *norm,
     inputs: [layer2.0.downsample.0, layer2.0.downsample.1.weight, layer2.0.downsample.1.bias,
              layer2.0.downsample.1.running_mean, layer2.0.downsample.1.running_var]}
  - {name: layer2.0.sum, op: AddV2, inputs: [layer2.0.bn3, layer2.0.downsample.1]}
  - {name: layer2.0, op: Relu, inputs: [layer2.0.sum]}

  # Stage 2, block 1: 512 channels at 28x28
  - {name: layer2.1.conv1, <<: *conv1x1, inputs: [layer2.0, layer2.1.conv1.weight]}
  - {name: layer2.1.bn1, <<: *norm,
     inputs: [layer2.1.conv1, layer2.1.bn1.weight, layer2.1.bn1.bias, layer2.1.bn1.running_mean,
              layer2.1.bn1.running_var]}
  - {name: layer2.1.relu1, op: Relu, inputs: [layer2.1.bn1]}
  - {name: layer2.1.conv2, <<: *conv3x3, inputs: [layer2.1.relu1, layer2.1.conv2.weight]}
  - {name: layer2.1.bn2, <<: *norm,
     inputs: [layer2.1.conv2, layer2.1.bn2.weight, layer2.1.bn2.bias, layer2.1.bn2.running_mean,
              layer2.1.bn2.running_var]}
  - {name: layer2.1.relu2, op: Relu, inputs: [layer2.1.bn2]}
  - {name: layer2.1.conv3, <<: *conv1x1, inputs: [layer2.1.relu2, layer2.1.conv3.weight]}
  - {name: layer2.1.bn3, <<: *norm,
     inputs: [layer2.1.conv3, layer2.1.bn3.weight, layer2.1.bn3.bias, layer2.1.bn3.running_mean,
              layer2.1.bn3.running_var]}
  - {name: layer2.1.sum, op: AddV2, inputs: [layer2.1.bn3, layer2.0]}
  - {name: layer2.1, op: Relu, inputs: [layer2.1.sum]}

  # Stage 2, block 2: 512 channels at 28x28
  - {name: layer2.2.conv1, <<: *conv1x1, inputs: [layer2.1, layer2.2.conv1.weight]}
  - {name: layer2.2.bn1, <<: *norm,
     inputs: [layer2.2.conv1, layer2.2.bn1.weight, layer2.2.bn1.bias, layer2.2.bn1.running_mean,
              layer2.2.bn1.running_var]}
  - {name: layer2.2.relu1, op: Relu, inputs: [layer2.2.bn1]}
  - {name: layer2.2.conv2, <<: *conv3x3, inputs: [layer2.2.relu1, layer2.2.conv2.weight]}
  - {name: layer2.2.bn2, <<: *norm,
     inputs: [layer2.2.conv2, layer2.2.bn2.weight, layer2.2.bn2.bias, layer2.2.bn2.running_mean,
              layer2.2.bn2.running_var]}
  - {name: layer2.2.relu2, op: Relu, inputs: [layer2.2.bn2]}
  - {name: layer2.2.conv3, <<: *conv1x1, inputs: [layer2.2.relu2, layer2.2.conv3.weight]}
  - {name: layer2.2.bn3, <<: *norm,
     inputs: [layer2.2.conv3, layer2.2.bn3.weight, layer2.2.bn3.bias, layer2.2.bn3.running_mean,
              layer2.2.bn3.running_var]}
  - {name: layer2.2.sum, op: AddV2, inputs: [layer2.2.bn3, layer2.1]}
  - {name: layer2.2, op: Relu, inputs: [layer2.2.sum]}

  # Stage 2, block 3: 512 channels at 28x28
  - {name: layer2.3.conv1, <<: *conv1x1, inputs: [layer2.2, layer2.3.conv1.weight]}
  - {name: layer2.3.bn1, <<: *norm,
     inputs: [layer2.3.conv1, layer2.3.bn1.weight, layer2.3.bn1.bias, layer2.3.bn1.running_mean,
              layer2.3.bn1.running_var]}
  - {name: layer2.3.relu1, op: Relu, inputs: [layer2.3.bn1]}
  - {name: layer2.3.conv2, <<: *conv3x3, inputs: [layer2.3.relu1, layer2.3.conv2.weight]}
  - {name: layer2.3.bn2, <<: *norm,
     inputs: [layer2.3.conv2, layer2.3.bn2.weight, layer2.3.bn2.bias, layer2.3.bn2.running_mean,
              layer2.3.bn2.running_var]}
  - {name: layer2.3.relu2, op: Relu, inputs: [layer2.3.bn2]}
  - {name: layer2.3.conv3, <<: *conv1x1, inputs: [layer2.3.relu2, layer2.3.conv3.weight]}
  - {name: layer2.3.bn3, <<: *norm,
     inputs: [layer2.3.conv3, layer2.3.bn3.weight, layer2.3.bn3.bias, layer2.3.bn3.running_mean,
              layer2.3.bn3.running_var]}
  - {name: layer2.3.sum, op: AddV2, inputs: [layer2.3.bn3, layer2.2]}
  - {name: layer2.3, op: Relu, inputs: [layer2.3.sum]}

  # Stage 3, block 0: 1024 channels at 14x14
  - {name: layer3.0.conv1, <<: *conv1x1, inputs: [layer2.3, layer3.0.conv1.weight]}
  - {name: layer3.0.bn1, <<: *norm,
     inputs: [layer3.0.conv1, layer3.0.bn1.weight, layer3.0.bn1.bias, layer3.0.bn1.running_mean,
              layer3.0.bn1.running_var]}
  - {name: layer3.0.relu1, op: Relu, inputs: [layer3.0.bn1]}
  - {name: layer3.0.conv2, <<: *conv3x3, strides: 2,
     inputs: [layer3.0.relu1, layer3.0.conv2.weight]}
  - {name: layer3.0.bn2, <<: *norm,
     inputs: [layer3.0.conv2, layer3.0.bn2.weight, layer3.0.bn2.bias, layer3.0.bn2.running_mean,
              layer3.0.bn2.running_var]}
  - {name: layer3.0.relu2, op: Relu, inputs: [layer3.0.bn2]}
  - {name: layer3.0.conv3, <<: *conv1x1, inputs: [layer3.0.relu2, layer3.0.conv3.weight]}
  - {name: layer3.0.bn3, <<: *norm,
     inputs: [layer3.0.conv3, layer3.0.bn3.weight, layer3.0.bn3.bias, layer3.0.bn3.running_mean,
              layer3.0.bn3.running_var]}
  - {name: layer3.0.downsample.0, <<: *conv1x1, strides: 2,
     inputs: [layer2.3, layer3.0.downsample.0.weight]}
  - {name: layer3.0.downsample.1, <<: *norm,
     inputs: [layer3.0.downsample.0, layer3.0.downsample.1.weight, layer3.0.downsample.1.bias,
              layer3.0.downsample.1.running_mean, layer3.0.downsample.1.running_var]}
  - {name: layer3.0.sum, op: AddV2, inputs: [layer3.0.bn3, layer3.0.downsample.1]}
  - {name: layer3.0, op: Relu, inputs: [layer3.0.sum]}

  # Stage 3, block 1: 1024 channels at 14x14
  - {name: layer3.1.conv1, <<: *conv1x1, inputs: [layer3.0, layer3.1.conv1.weight]}
  - {name: layer3.1.bn1, <<: *norm,
     inputs: [layer3.1.conv1, layer3.1.bn1.weight, layer3.1.bn1.bias, layer3.1.bn1.running_mean,
              layer3.1.bn1.running_var]}
  - {name: layer3.1.relu1, op: Relu, inputs: [layer3.1.bn1]}
  - {name: layer3.1.conv2, <<: *conv3x3, inputs: [layer3.1.relu1, layer3.1.conv2.weight]}
  - {name: layer3.1.bn2, <<: *norm,
     inputs: [layer3.1.conv2, layer3.1.bn2.weight, layer3.1.bn2.bias, layer3.1.bn2.running_mean,
              layer3.1.bn2.running_var]}
  - {name: layer3.1.relu2, op: Relu, inputs: [layer3.1.bn2]}
  - {name: layer3.1.conv3, <<: *conv1x1, inputs: [layer3.1.relu2, layer3.1.conv3.weight]}
  - {name: layer3.1.bn3, <<: *norm,
     inputs: [layer3.1.conv3, layer3.1.bn3.weight, layer3.1.bn3.bias, layer3.1.bn3.running_mean,
              layer3.1.bn3.running_var]}
  - {name: layer3.1.sum, op: AddV2, inputs: [layer3.1.bn3, layer3.0]}
  - {name: layer3.1, op: Relu, inputs: [layer3.1.sum]}

  # Stage 3, block 2: 1024 channels at 14x14
  - {name: layer3.2.conv1, <<: *conv1x1, inputs: [layer3.1, layer3.2.conv1.weight]}
  - {name: layer3.2.bn1, <<: *norm,
     inputs: [layer3.2.conv1, layer3.2.bn1.weight, layer3.2.bn1.bias, layer3.2.bn1.running_mean,
              layer3.2.bn1.running_var]}
  - {name: layer3.2.relu1, op: Relu, inputs: [layer3.2.bn1]}
  - {name: layer3.2.conv2, <<: *conv3x3, inputs: [layer3.2.relu1, layer3.2.conv2.weight]}
  - {name: layer3.2.bn2, <<: *norm,
     inputs: [layer3.2.conv2, layer3.2.bn2.weight, layer3.2.bn2.bias, layer3.2.bn2.running_mean,
              layer3.2.bn2.running_var]}
  - {name: layer3.2.relu2, op: Relu, inputs: [layer3.2.bn2]}
  - {name: layer3.2.conv3, <<: *conv1x1, inputs: [layer3.2.relu2, layer3.2.conv3.weight]}
  - {name: layer3.2.bn3, <<: *norm,
     inputs: [layer3.2.conv3, layer3.2.bn3.weight, layer3.2.bn3.bias, layer3.2.bn3.running_mean,
              layer3.2.bn3.running_var]}
  - {name: layer3.2.sum, op: AddV2, inputs: [layer3.2.bn3, layer3.1]}
  - {name: layer3.2, op: Relu, inputs: [layer3.2.sum]}

  # Stage 3, block 3: 1024 channels at 14x14
  - {name: layer3.3.conv1, <<: *conv1x1, inputs: [layer3.2, layer3.3.conv1.weight]}
  - {name: layer3.3.bn1, <<: *norm,
     inputs: [layer3.3.conv1, layer3.3.bn1.weight, layer3.3.bn1.bias, layer3.3.bn1.running_mean,
              layer3.3.bn1.running_var]}
  - {name: layer3.3.relu1, op: Relu, inputs: [layer3.3.bn1]}
  - {name: layer3.3.conv2, <<: *conv3x3, inputs: [layer3.3.relu1, layer3.3.conv2.weight]}
  - {name: layer3.3.bn2, <<: *norm,
     inputs: [layer3.3.conv2, layer3.3.bn2.weight, layer3.3.bn2.bias, layer3.3.bn2.running_mean,
              layer3.3.bn2.running_var]}
  - {name: layer3.3.relu2, op: Relu, inputs: [layer3.3.bn2]}
  - {name: layer3.3.conv3, <<: *conv1x1, inputs: [layer3.3.relu2, layer3.3.conv3.weight]}
  - {name: layer3.3.bn3, <<: *norm,
     inputs: [layer3.3.conv3, layer3.3.bn3.weight, layer3.3.bn3.bias, layer3.3.bn3.running_mean,
              layer3.3.bn3.running_var]}
  - {name: layer3.3.sum, op: AddV2, inputs: [layer3.3.bn3, layer3.2]}
  - {name: layer3.3, op: Relu, inputs: [layer3.3.sum]}

  # Stage 3, block 4: 1024 channels at 14x14
  - {name: layer3.4.conv1, <<: *conv1x1, inputs: [layer3.3, layer3.4.conv1.weight]}
  - {name: layer3.4.bn1, <<: *norm,
     inputs: [layer3.4.conv1, layer3.4.bn1.weight, layer3.4.bn1.bias, layer3.4.bn1.running_mean,
              layer3.4.bn1.running_var]}
  - {name: layer3.4.relu1, op: Relu, inputs: [layer3.4.bn1]}
  - {name: layer3.4.conv2, <<: *conv3x3, inputs: [layer3.4.relu1, layer3.4.conv2.weight]}
  - {name: layer3.4.bn2, <<: *norm,
     inputs: [layer3.4.conv2, layer3.4.bn2.weight, layer3.4.bn2.bias, layer3.4.bn2.running_mean,
              layer3.4.bn2.running_var]}
  - {name: layer3.4.relu2, op: Relu, inputs: [layer3.4.bn2]}
  - {name: layer3.4.conv3, <<: *conv1x1, inputs: [layer3.4.relu2, layer3.4.conv3.weight]}
  - {name: layer3.4.bn3, <<: *norm,
     inputs: [layer3.4.conv3, layer3.4.bn3.weight, layer3.4.bn3.bias, layer3.4.bn3.running_mean,
              layer3.4.bn3.running_var]}
  - {name: layer3.4.sum, op: AddV2, inputs: [layer3.4.bn3, layer3.3]}
  - {name: layer3.4, op: Relu, inputs: [layer3.4.sum]}

  # Stage 3, block 5: 1024 channels at 14x14
  - {name: layer3.5.conv1, <<: *conv1x1, inputs: [layer3.4, layer3.5.conv1.weight]}
  - {name: layer3.5.bn1, <<: *norm,
     inputs: [layer3.5.conv1, layer3.5.bn1.weight, layer3.5.bn1.bias, layer3.5.bn1.running_mean,
              layer3.5.bn1.running_var]}
  - {name: layer3.5.relu1, op: Relu, inputs: [layer3.5.bn1]}
  - {name: layer3.5.conv2, <<: *conv3x3, inputs: [layer3.5.relu1, layer3.5.conv2.weight]}
  - {name: layer3.5.bn2, <<: *norm,
     inputs: [layer3.5.conv2, layer3.5.bn2.weight, layer3.5.bn2.bias, layer3.5.bn2.running_mean,
              layer3.5.bn2.running_var]}
  - {name: layer3.5.relu2, op: Relu, inputs: [layer3.5.bn2]}
  - {name: layer3.5.conv3, <<: *conv1x1, inputs: [layer3.5.relu2, layer3.5.conv3.weight]}
  - {name: layer3.5.bn3, <<: *norm,
     inputs: [layer3.5.conv3, layer3.5.bn3.weight, layer3.5.bn3.bias, layer3.5.bn3.running_mean,
              layer3.5.bn3.running_var]}
  - {name: layer3.5.sum, op: AddV2, inputs: [layer3.5.bn3, layer3.4]}
  - {name: layer3.5, op: Relu, inputs: [layer3.5.sum]}

  # Stage 4, block 0: 2048 channels at 7x7
  - {name: layer4.0.conv1, <<: *conv1x1, inputs: [layer3.5, layer4.0.conv1.weight]}
  - {name: layer4.0.bn1, <<: *norm,
     inputs: [layer4.0.conv1, layer4.0.bn1.weight, layer4.0.bn1.bias, layer4.0.bn1.running_mean,
              layer4.0.bn1.running_var]}
  - {name: layer4.0.relu1, op: Relu, inputs: [layer4.0.bn1]}
  - {name: layer4.0.conv2, <<: *conv3x3, strides: 2,
     inputs: [layer4.0.relu1, layer4.0.conv2.weight]}
  - {name: layer4.0.bn2, <<: *norm,
     inputs: [layer4.0.conv2, layer4.0.bn2.weight, layer4.0.bn2.bias, layer4.0.bn2.running_mean,
              layer4.0.bn2.running_var]}
  - {name: layer4.0.relu2, op: Relu, inputs: [layer4.0.bn2]}
  - {name: layer4.0.conv3, <<: *conv1x1, inputs: [layer4.0.relu2, layer4.0.conv3.weight]}
  - {name: layer4.0.bn3, <<: *norm,
     inputs: [layer4.0.conv3, layer4.0.bn3.weight, layer4.0.bn3.bias, layer4.0.bn3.running_mean,
              layer4.0.bn3.running_var]}
  - {name: layer4.0.downsample.0, <<: *conv1x1, strides: 2,
     inputs: [layer3.5, layer4.0.downsample.0.weight]}
  - {name: layer4.0.downsample.1, <<: *norm,
     inputs: [layer4.0.downsample.0, layer4.0.downsample.1.weight, layer4.0.downsample.1.bias,
              layer4.0.downsample.1.running_mean, layer4.0.downsample.1.running_var]}
  - {name: layer4.0.sum, op: AddV2, inputs: [layer4.0.bn3, layer4.0.downsample.1]}
  - {name: layer4.0, op: Relu, inputs: [layer4.0.sum]}

  # Stage 4, block 1: 2048 channels at 7x7
  - {name: layer4.1.conv1, <<: *conv1x1, inputs: [layer4.0, layer4.1.conv1.weight]}
  - {name: layer4.1.bn1, <<: *norm,
     inputs: [layer4.1.conv1, layer4.1.bn1.weight, layer4.1.bn1.bias, layer4.1.bn1.running_mean,
              layer4.1.bn1.running_var]}
  - {name: layer4.1.relu1, op: Relu, inputs: [layer4.1.bn1]}
  - {name: layer4.1.conv2, <<: *conv3x3, inputs: [layer4.1.relu1, layer4.1.conv2.weight]}
  - {name: layer4.1.bn2, <<: *norm,
     inputs: [layer4.1.conv2, layer4.1.bn2.weight, layer4.1.bn2.bias, layer4.1.bn2.running_mean,
              layer4.1.bn2.running_var]}
  - {name: layer4.1.relu2, op: Relu, inputs: [layer4.1.bn2]}
  - {name: layer4.1.conv3, <<: *conv1x1, inputs: [layer4.1.relu2, layer4.1.conv3.weight]}
  - {name: layer4.1.bn3, <<: *norm,
     inputs: [layer4.1.conv3, layer4.1.bn3.weight, layer4.1.bn3.bias, layer4.1.bn3.running_mean,
              layer4.1.bn3.running_var]}
  - {name: layer4.1.sum, op: AddV2, inputs: [layer4.1.bn3, layer4.0]}
  - {name: layer4.1, op: Relu, inputs: [layer4.1.sum]}

  # Stage 4, block 2: 2048 channels at 7x7
  - {name: layer4.2.conv1, <<: *conv1x1, inputs: [layer4.1, layer4.2.conv1.weight]}
  - {name: layer4.2.bn1, <<: *norm,
     inputs: [layer4.2.conv1, layer4.2.bn1.weight, layer4.2.bn1.bias, layer4.2.bn1.running_mean,
              layer4.2.bn1.running_var]}
  - {name: layer4.2.relu1, op: Relu, inputs: [layer4.2.bn1]}
  - {name: layer4.2.conv2, <<: *conv3x3, inputs: [layer4.2.relu1, layer4.2.conv2.weight]}
  - {name: layer4.2.bn2, <<: *norm,
     inputs: [layer4.2.conv2, layer4.2.bn2.weight, layer4.2.bn2.bias, layer4.2.bn2.running_mean,
              layer4.2.bn2.running_var]}
  - {name: layer4.2.relu2, op: Relu, inputs: [layer4.2.bn2]}
  - {name: layer4.2.conv3, <<: *conv1x1, inputs: [layer4.2.relu2, layer4.2.conv3.weight]}
  - {name: layer4.2.bn3, <<: *norm,
     inputs: [layer4.2.conv3, layer4.2.bn3.weight, layer4.2.bn3.bias, layer4.2.bn3.running_mean,
              layer4.2.bn3.running_var]}
  - {name: layer4.2.sum, op: AddV2, inputs: [layer4.2.bn3, layer4.1]}
  - {name: layer4.2, op: Relu, inputs: [layer4.2.sum]}

  # Classifier
  - {name: avgpool, op: Mean, inputs: [layer4.2, [2, 3]]}
  - {name: fc, op: MatMul, transpose_b: true, inputs: [avgpool, fc.weight]}
  - {name: logits, op: BiasAdd, inputs: [fc, fc.bias]}

  # Loss
  - {name: losses, op: SparseSoftmaxCrossEntropyWithLogits, inputs: [logits, label]}
  - {name: loss, op: Mean, inputs: [losses, [0]]}

outputs: [logits]
train: {loss: loss, optimizer: momentum, learning_rate: 0.001, momentum: 0.9}
