# The sources are those of tpu-v5e.
format: 1
extends: tpu-v5e
description: Google TPU v6e (Trillium)
validation: The TPUs share constants that were fitted on v4 and v6e.

clock: 1.75 GHz                       # assumed: as v5p

tiles:
  matrix:
    units: 2                          # published: JAX
    modes:                            # The rows' rate follows from 918 TFLOP/s at that clock.
      - {input: bfloat16, partials: float32, block_in: 256, block_out: 256, row_cycles: 0.5}  # published: Book
      - {input: int8, partials: int32, block_in: 256, block_out: 256, row_cycles: 0.25}       # published: Book
      - {input: float16, partials: float32, block_in: 256, block_out: 256, row_cycles: 0.5}   # assumed: as bfloat16
      - {input: float32, partials: float32, block_in: 256, block_out: 256, row_cycles: 0.5}   # assumed: one bfloat16 pass, XLA's default

memory:
  main:
    size: 32 GiB                      # published: Book (32 GB, read as binary)
    bandwidth: 1638 GB/s              # published: JAX

links:
  bandwidth: 90 GB/s                  # published: Book
  host:
    bandwidth: 32 GB/s                # assumed: twice v5e's
