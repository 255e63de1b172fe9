# The sources are those of tpu-v5e.
format: 1
extends: tpu-v5e
description: Google TPU v5p
validation: Only flash attention was measured on this chip; it shares constants that were fitted on TPU v4 and v6e.

clock: 1.75 GHz                       # published: Book (459 TFLOP/s from eight matrix units)

tiles:
  count: 2                            # published: JAX

memory:
  tcm:
    size: 64 MiB                      # published: JAX
  main:
    size: 96 GiB                      # published: Book (96 GB, read as binary; JAX gives 103 GB)
    bandwidth: 2765 GB/s              # published: Book

links:
  axes: 3                             # published: Book
  wrap_from: 4                        # assumed: for each axis; a real slice wraps only if made of whole 4x4x4 cubes
  bandwidth: 90 GB/s                  # published: Book
