# This preset rests on specifications: it has been checked against no measurement.
# Sources:
#   Book  github.com/jax-ml/scaling-book (February 2025), tpus.md and sharding.md
#   JAX   github.com/jax-ml/jax, pallas/mosaic/tpu_info.py
format: 1
description: Google TPU v5e

clock: 1.5 GHz                        # published: Book
placement: auto

tiles:                                # A tile is a TensorCore.
  count: 1                            # published: JAX
  copy_bytes_per_cycle: 4096          # assumed: one vector register
  vector:
    workers: 4                        # published: Book (ALUs for each position of a register)
    issue_cycles: 1                   # assumed
    bytes: 4096                       # published: Book (8 x 128 float32)
  matrix:
    units: 4                          # published: Book
    modes:
      - {input: bfloat16, partials: float32, block_in: 128, block_out: 128, row_cycles: 1}  # published: Book
      - {input: int8, partials: int32, block_in: 128, block_out: 128, row_cycles: 0.5}      # published: Book
      - {input: float16, partials: float32, block_in: 128, block_out: 128, row_cycles: 1}   # assumed: as bfloat16
      - {input: float32, partials: float32, block_in: 128, block_out: 128, row_cycles: 6}   # assumed: six bfloat16 passes
    row_grain: 8                      # published: Book
    load_bytes_per_cycle: 512         # assumed: one row of 32-bit words
    load_overlaps: true               # assumed
    block_cycles: 0                   # assumed
    drain_cycles: 256                 # assumed: down and across the array
    start_cycles: 100                 # assumed
    output_stage: true                # assumed: the vector unit works beside the matrix units

memory:
  tcm:                                # VMEM
    size: 128 MiB                     # published: JAX
    alignment: 512                    # assumed: one row of a register
  main:                               # HBM
    size: 16 GiB                      # published: Book
    bandwidth: 810 GB/s               # published: Book
    latency: 300 ns                   # assumed
  dma:
    setup: 100                        # assumed
    burst: 64 B                       # assumed

exchange:                             # Between the cores of one chip.
  bytes_per_cycle: 2048               # assumed
  latency: 100                        # assumed
  sync_latency: 100                   # assumed
