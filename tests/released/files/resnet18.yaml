# He et al., "Deep Residual Learning for Image Recognition", table 1.
format: 1
name: resnet18
description: ResNet-18, inference on 224 x 224 images
params: {batch: 1, size: 224, classes: 1000}
dtype: float16
inputs:
  image: {shape: [$batch, $size, $size, 3]}

blocks:
  conv_bn:
    inline: true
    params: {filters: null, kernel_size: 3, strides: 1, relu: true}
    layers:
      - {name: conv, op: conv2d, filters: $filters, kernel_size: $kernel_size, strides: $strides,
         padding: same, use_bias: false}
      - {name: norm, op: batch_norm, epsilon: 1e-5}
      - {name: relu, op: relu, if: $relu}

  basic:
    params: {width: null, strides: 1}
    layers:
      - {name: first, block: conv_bn, filters: $width, strides: $strides}
      - {name: second, block: conv_bn, filters: $width, relu: false}
      - {name: shortcut, block: conv_bn, inputs: [x], if: $strides > 1, filters: $width, kernel_size: 1,
         strides: $strides, relu: false}
      - {name: add, op: add, inputs: [second, shortcut]}
      - {name: relu, op: relu}

layers:
  - {name: conv1, block: conv_bn, inputs: [image], filters: 64, kernel_size: 7, strides: 2}
  - {name: pool1, op: max_pool2d, pool_size: 3, strides: 2, padding: same}
  - {name: conv2, block: basic, repeat: 2, width: 64}
  - {name: conv3, block: basic, repeat: 2, width: 128, strides: 2 if $index == 0 else 1}
  - {name: conv4, block: basic, repeat: 2, width: 256, strides: 2 if $index == 0 else 1}
  - {name: conv5, block: basic, repeat: 2, width: 512, strides: 2 if $index == 0 else 1}
  - {name: pool5, op: global_avg_pool2d}
  - {name: logits, op: dense, units: $classes}
