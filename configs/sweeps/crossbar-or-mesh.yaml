# What does the network on the chip cost a Wormhole? docs/exploring.md reads the result.
format: 1
description: Crossbar or mesh, the links' width and the controllers' places, on a Wormhole
arch: wormhole-n150
model: resnet50
set: {plan.dtype: bfloat16, arch.exchange.one_way: false}
vary:
  arch.exchange.topology: [crossbar, mesh]
  arch.exchange.link_bytes_per_cycle: [8, 16, 32]
  arch.memory.main.controllers:
    - [[0, 0], [0, 1], [0, 2], [0, 3]]  # together in a corner
    - [[0, 2], [0, 9], [5, 2], [5, 9]]  # spread out
maximize: [samples_per_second]
minimize: [area_mm2]
