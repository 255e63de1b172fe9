# Sources:
#   Book  github.com/jax-ml/scaling-book (February 2025), tpus.md and sharding.md
#   JAX   github.com/jax-ml/jax, pallas/mosaic/tpu_info.py
format: 1
description: Google TPU v5e
validation: This preset rests on specifications, and has been checked against no measurement.

clock: 1.5 GHz                        # published: Book
placement: auto

# No unit cost is published. These are ipu-mk2's 7 nm figures, adjusted where the design differs.
energy:
  pj_per_mac_8: 0.25                  # assumed: a third of 16 bits
  pj_per_mac_16: 0.75                 # assumed: half of ipu-mk2's: a systolic array, on real data
  pj_per_mac_32: 4.5                  # assumed: six 16-bit passes
  pj_per_vector_op: 1.5               # assumed
  pj_per_tcm_byte: 2.15               # assumed
  pj_per_exchange_byte: 8             # assumed
  pj_per_main_byte: 32                # assumed: HBM at 4 pJ a bit
  pj_per_link_byte: 60                # assumed
  pj_per_tile_cycle: 10000            # assumed: 15 W
  leakage_watts_per_mm2: 0.04         # assumed

area:
  mm2_per_tcm_mib: 0.45               # assumed
  mm2_per_tile: 15                    # assumed: the scalar core and the DMA engines
  mm2_per_mac: 0.0008                 # assumed
  mm2_per_vector_byte: 0.003          # assumed
  mm2_per_exchange_byte: 0.001        # assumed: two neighbouring cores, not a chip-wide fabric
  mm2_per_main_gb_per_s: 0.05         # assumed
  mm2_rest: 80                        # assumed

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
    size: 16 GiB                      # published: Book (16 GB, read as binary)
    bandwidth: 810 GB/s               # published: Book
    latency: 300 ns                   # assumed
  dma:
    setup: 100                        # assumed
    burst: 64 B                       # assumed

exchange:                             # Between the cores of one chip.
  bytes_per_cycle: 2048               # assumed
  latency: 100                        # assumed
  sync_latency: 100                   # assumed

links:                                # ICI
  topology: torus                     # published: Book
  axes: 2                             # published: Book
  wrap_from: 16                       # published: Book
  bandwidth: 45 GB/s                  # published: Book
  latency: 1 us                       # published: Book
  host:
    bandwidth: 15 GB/s                # published: Book
    latency: 2 us                     # assumed
