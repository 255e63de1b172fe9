format: 1
name: pyramid
description: Warps an image, and then three times a smaller copy of it
dtype: float16
params: {size: 128}
inputs:
  image: {shape: [1, $size, $size, 32]}
  flow: {shape: [1, $size, $size, 2]}
layers:
  - {name: fine, op: "Example::Warp", inputs: [image, flow]}
  - {name: coarse_flow, op: avg_pool2d, inputs: [flow], pool_size: 2}
  - {name: smaller, op: avg_pool2d, inputs: [fine], pool_size: 2}
  - {name: first, op: "Example::Warp", inputs: [smaller, coarse_flow]}
  - {name: second, op: "Example::Warp", inputs: [first, coarse_flow]}
  - {name: third, op: "Example::Warp", inputs: [second, coarse_flow]}
