# Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks", table 2.
format: 1
name: mobilenet-v2
description: MobileNetV2, inference on 224 x 224 images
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
      - {name: norm, op: batch_norm}
      - {name: relu, op: relu, max_value: 6, if: $relu}

  inverted_residual:
    params: {channels: null, expansion: null, filters: null, strides: 1}
    layers:
      - {name: expand, block: conv_bn, filters: $channels * $expansion, if: $expansion > 1}
      - {name: depthwise, op: depthwise_conv2d, kernel_size: 3, strides: $strides, padding: same, use_bias: false}
      - {name: norm, op: batch_norm}
      - {name: relu, op: relu, max_value: 6}
      - {name: project, block: conv_bn, filters: $filters, relu: false}
      - {name: add, op: add, inputs: [project, x], if: $strides == 1 and $channels == $filters}

  # A row of the table: n units with expansion t take `from` channels to c, the first with stride s.
  stage:
    inline: true
    params: {from: null, t: null, c: null, n: null, s: null}
    layers:
      - {name: unit, block: inverted_residual, repeat: $n, expansion: $t, filters: $c,
         channels: $from if $index == 0 else $c, strides: $s if $index == 0 else 1}

layers:
  - {name: stem, block: conv_bn, inputs: [image], filters: 32, kernel_size: 3, strides: 2}
  - {name: stage1, block: stage, from: 32, t: 1, c: 16, n: 1, s: 1}
  - {name: stage2, block: stage, from: 16, t: 6, c: 24, n: 2, s: 2}
  - {name: stage3, block: stage, from: 24, t: 6, c: 32, n: 3, s: 2}
  - {name: stage4, block: stage, from: 32, t: 6, c: 64, n: 4, s: 2}
  - {name: stage5, block: stage, from: 64, t: 6, c: 96, n: 3, s: 1}
  - {name: stage6, block: stage, from: 96, t: 6, c: 160, n: 3, s: 2}
  - {name: stage7, block: stage, from: 160, t: 6, c: 320, n: 1, s: 1}
  - {name: head, block: conv_bn, filters: 1280}
  - {name: pool, op: global_avg_pool2d}
  - {name: logits, op: dense, units: $classes}
