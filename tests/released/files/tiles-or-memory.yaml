# Within the 823 mm2 of an IPU Mk2: more tiles, or more memory on each? docs/exploring.md reads the result.
format: 1
description: More tiles or more memory for each, in the area of an IPU Mk2
arch: ipu-mk2
models:
  - {model: resnet50, set: {model.batch: 16}}
vary:
  arch.tiles.count: {from: 1104, to: 2576, step: 368}
  arch.memory.tcm.size: [192 KiB, 256 KiB, 384 KiB, 624 KiB, 1 MiB]
constraints: {area_mm2: {max: 824}}
maximize: [samples_per_second]
minimize: [area_mm2]
