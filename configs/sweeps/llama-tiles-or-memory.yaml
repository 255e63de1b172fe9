# Within the estimated area of a TPU v4: more cores, more memory on each, or more bandwidth to main memory?
# docs/exploring.md reads the result.
format: 1
description: Tiles, memory for each or bandwidth, for llama-8b in the area of a TPU v4
arch: tpu-v4
models:
  - {name: decode, model: llama-8b}
  - {name: prefill, model: llama-8b, set: {model.tokens: 2048}}
vary:
  arch.tiles.count: [1, 2]
  arch.memory.tcm.size: [16 MiB, 64 MiB, 128 MiB]
  arch.memory.main.bandwidth: [600 GB/s, 1200 GB/s, 2400 GB/s]
constraints: {area_mm2: {max: 493}}
maximize: [samples_per_second]
minimize: [area_mm2]
