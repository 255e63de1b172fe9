# Sources:
#   Book  github.com/jax-ml/scaling-book (February 2025), tpus.md and sharding.md
#   JAX   github.com/jax-ml/jax, pallas/mosaic/tpu_info.py
format: 1
description: Google TPU v5e
validation: No measured row is from this chip; it shares constants that were fitted on TPU v4 and v6e.
evidence:
  - {set: v6e-matmul, work: products, dtypes: [bfloat16], error_percent: 7.5}
  - {set: v6e-feed-forward, work: products, dtypes: [bfloat16], error_percent: 12.9}
  - {set: v6e-attention, work: attention, dtypes: [bfloat16], error_percent: 15.7}
  - {set: flash-attention, work: attention, dtypes: [bfloat16], error_percent: 25.6}
  - {set: v4-vector, work: vector, dtypes: [float16], error_percent: 24.1}
  - {set: v4-core, work: vector, dtypes: [float32], error_percent: 14.6}
  - {set: v6e-decoder-layer, work: models, dtypes: [bfloat16], error_percent: 9.8}
  - {set: tpu-training, work: models, dtypes: [bfloat16], training: true, chips: 2048, error_percent: 6.6}
  - {set: palm-prefill, work: models, dtypes: [bfloat16], chips: 64, error_percent: 6.2}
  - {set: palm-decode, work: models, dtypes: [bfloat16], chips: 64, error_percent: 15.1}

clock: 1.5 GHz                        # published: Book
placement: auto
launch_latency: 400 ns                # fitted: v4-vector, v6e-matmul
strip_latency: 3000                   # fitted: v6e-matmul

# No unit cost is published. These are ipu-mk2's 7 nm figures, adjusted where the design differs.
energy:
  pj_per_mac_8: 0.25                  # assumed: a third of 16 bits
  pj_per_mac_16: 0.75                 # assumed: half of ipu-mk2's: a systolic array, on real data
  pj_per_mac_32: 0.75                 # assumed: one 16-bit pass
  pj_per_vector_op: 1.5               # assumed
  pj_per_tcm_byte: 2.15               # assumed
  pj_per_exchange_byte: 8             # assumed
  pj_per_hop_byte: 8                  # assumed: a router, and a link of one tile's width
  pj_per_shared_byte: 10              # assumed: a large SRAM, and the way to it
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
  mm2_per_router_byte: 0.001          # assumed
  mm2_per_shared_mib: 0.45            # assumed: as the TCM
  mm2_per_main_gb_per_s: 0.05         # assumed
  mm2_rest: 80                        # assumed

tiles:                                # A tile is a TensorCore.
  count: 1                            # published: JAX
  copy_bytes_per_cycle: 4096          # assumed: one vector register
  vector:
    workers: 4                        # published: Book (ALUs for each position of a register)
    issue_cycles: 1.41                # fitted: v4-core, v6e-attention
    bytes: 4096                       # published: Book (8 x 128 float32)
    row_bytes: 512                    # published: Book (each of the 8 sublanes holds a row)
    row_slots: 5.82                   # fitted: v4-core, v6e-attention
    float16_slots: 17.9               # fitted: v4-vector (the unit lacks float16, and emulates it)
    overlap: 1                        # assumed: a bundle has slots for both units, and XLA fuses ops into products
    # A unit beside the ALUs gives one register of exp, log, tanh, reciprocal or rsqrt at a time.
    slots_32: {reciprocal: 3, divide: 6, sqrt: 5, rsqrt: 3, exp: 3, log: 3, tanh: 3, sigmoid: 7, erf: 8, gelu_tanh: 10, gelu_erf: 11}  # assumed
    slots_16: {reciprocal: 3, divide: 6, sqrt: 5, rsqrt: 3, exp: 3, log: 3, tanh: 3, sigmoid: 7, erf: 8, gelu_tanh: 10, gelu_erf: 11}  # assumed
  matrix:
    units: 4                          # published: Book
    modes:
      - {input: bfloat16, partials: float32, block_in: 128, block_out: 128, row_cycles: 1}  # published: Book
      - {input: int8, partials: int32, block_in: 128, block_out: 128, row_cycles: 0.5}      # published: Book
      - {input: float16, partials: float32, block_in: 128, block_out: 128, row_cycles: 1}   # assumed: as bfloat16
      - {input: float32, partials: float32, block_in: 128, block_out: 128, row_cycles: 1}   # assumed: one bfloat16 pass, XLA's default
    efficiency: 0.89                  # fitted: v6e-matmul
    row_grain: 8                      # published: Book
    merges_groups: false              # assumed: XLA runs the products of a batch one by one
    load_bytes_per_cycle: 1024        # assumed: a register every four cycles
    load_overlaps: true               # assumed
    block_cycles: 0                   # assumed
    drain_cycles: 128                 # assumed: down the array
    start_cycles: 10                  # assumed
    output_stage: true                # assumed: the vector unit works beside the matrix units

memory:
  tcm:                                # VMEM
    size: 128 MiB                     # published: JAX
    alignment: 512                    # assumed: one row of a register
    persistent: false                 # assumed: XLA reads a program's weights from HBM at every step
    largest_kept: 0.25                # fitted: v6e-attention, whose scores stay at 25 MiB and go to HBM at 39
  main:                               # HBM
    size: 16 GiB                      # published: Book (16 GB, read as binary)
    bandwidth: 810 GB/s               # published: Book
    efficiency: 0.913                 # fitted: v6e-feed-forward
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
  collective_setup: 8.42 us           # fitted: v4-all-reduce
  engine: true                        # assumed: DMA over the links runs beside the cores, and the sums take no time
  host:
    bandwidth: 15 GB/s                # published: Book
    latency: 2 us                     # assumed
