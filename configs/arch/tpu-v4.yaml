# Sources, beside those of tpu-v5e:
#   Jouppi  Jouppi et al., "TPU v4", ISCA 2023, as quoted by others
#   Profile github.com/scalesim-project/SCALE-Sim-validation
format: 1
extends: tpu-v5e
description: Google TPU v4
validation: The TPUs share constants that were fitted on v4 and v6e.

clock: 1.05 GHz                       # published: Jouppi

tiles:
  count: 2                            # published: JAX
  vector:
    workers: 2                        # published: Book
  matrix:
    units: 4                          # published: Jouppi (8 on a chip)
    modes:
      - {input: bfloat16, partials: float32, block_in: 128, block_out: 128, row_cycles: 1}  # published: Book
      - {input: int8, partials: int32, block_in: 128, block_out: 128, row_cycles: 1}        # published: Book
      - {input: float16, partials: float32, block_in: 128, block_out: 128, row_cycles: 1}   # assumed: as bfloat16
      - {input: float32, partials: float32, block_in: 128, block_out: 128, row_cycles: 1}   # assumed: one bfloat16 pass, XLA's default

memory:
  tcm:
    size: 16 MiB                      # published: JAX
  shared:                             # CMEM
    size: 128 MiB                     # published: Jouppi
    bandwidth: 4302 GB/s              # published: Profile (2,151 for each core)
    write_bandwidth: 2150 GB/s        # published: Profile (1,075 for each core)
    latency: 100 ns                   # assumed
  main:
    size: 32 GiB                      # published: Book (32 GB, read as binary)
    bandwidth: 1200 GB/s              # published: Book

links:
  axes: 3                             # published: Book
  wrap_from: 4                        # assumed: for each axis; a real slice wraps only if made of whole 4x4x4 cubes
