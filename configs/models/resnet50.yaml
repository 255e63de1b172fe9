# He et al., "Deep Residual Learning for Image Recognition", table 1.
# In v1.5 a bottleneck strides in its 3 x 3 convolution, not in the first 1 x 1.
format: 1
name: resnet50
description: ResNet-50 v1.5, inference on 224 x 224 images
params: {batch: 1, size: 224, classes: 1000}
dtype: float16
inputs:
  image: {shape: [$batch, $size, $size, 3]}

blocks:
  conv_bn:
    inline: true
    params: {filters: null, kernel_size: 1, strides: 1, relu: true}
    layers:
      - {name: conv, op: conv2d, filters: $filters, kernel_size: $kernel_size, strides: $strides,
         padding: same, use_bias: false}
      - {name: norm, op: batch_norm, epsilon: 1e-5}
      - {name: relu, op: relu, if: $relu}

  bottleneck:
    params: {width: null, strides: 1, project: false}
    layers:
      - {name: reduce, block: conv_bn, filters: $width}
      - {name: spatial, block: conv_bn, filters: $width, kernel_size: 3, strides: $strides}
      - {name: expand, block: conv_bn, filters: $width * 4, relu: false}
      - {name: shortcut, block: conv_bn, inputs: [x], if: $project, filters: $width * 4, strides: $strides,
         relu: false}
      - {name: add, op: add, inputs: [expand, shortcut]}
      - {name: relu, op: relu}

  stage:
    inline: true
    params: {width: null, units: null, strides: 2}
    layers:
      - {name: unit, block: bottleneck, repeat: $units, width: $width, project: $index == 0,
         strides: $strides if $index == 0 else 1}

layers:
  - {name: conv1, block: conv_bn, inputs: [image], filters: 64, kernel_size: 7, strides: 2}
  - {name: pool1, op: max_pool2d, pool_size: 3, strides: 2, padding: same}
  - {name: conv2, block: stage, width: 64, units: 3, strides: 1}
  - {name: conv3, block: stage, width: 128, units: 4}
  - {name: conv4, block: stage, width: 256, units: 6}
  - {name: conv5, block: stage, width: 512, units: 3}
  - {name: pool5, op: global_avg_pool2d}
  - {name: logits, op: dense, units: $classes}
