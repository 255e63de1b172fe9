# Sources:
#   Jia        Jia et al., arXiv 1912.03413, with arXiv 2304.08662, as quoted by others; measured on Mk1
#   PopLibs    github.com/graphcore/poplibs (2023), lib/poplin: PerformanceEstimation.hpp, ExchangeEstimator
#   ipu-stack  github.com/osmarks/ipu-stack, an unofficial compiler for the C600
#   Datasheet  Graphcore's Bow-2000 and Pod datasheets
#   Knowles    Knowles, "Graphcore Colossus Mk2 IPU", Hot Chips 33 (2021); shares are read off its pie charts
# A fitted number names its set in configs/measurements; docs/accuracy.md has the commands.
format: 1
description: Graphcore IPU Mk2 (GC200)
validation: The IPUs share constants that were fitted on Mk1 and Bow.
evidence:
  - {set: bow-matmul, work: products, dtypes: [float16, float32], error_percent: 6.9}
  - {set: mk1-conv, work: convolutions, dtypes: [float16, float32], error_percent: 12.0}
  - {set: mk1-reduce, work: vector, dtypes: [float32], error_percent: 5.3}
  - {set: mk1-exchange, work: transfers, error_percent: 10.0}
  - {set: mk1-links, work: transfers, chips: 16, error_percent: 6.6}
  - {set: c600-models, work: models, dtypes: [float16, float32], error_percent: 7.6}
  - {set: pod-bert-training, work: models, dtypes: [float16], training: true, chips: 16, error_percent: 18.9}

clock: 1.33 GHz                       # published: Jia
placement: tcm

# Knowles gives 1.3 pJ for a float16 FLOP on worst-case data: 57% datapath, 31% memory, 12% idle loop. Real data takes
# a third to a half less. A tile then makes 64 multiply-adds and streams 24 bytes in a cycle.
energy:
  pj_per_mac_8: 0.5                   # assumed: a third of 16 bits; the chip has no such mode
  pj_per_mac_16: 1.482                # published: Knowles (57% of 2 x 1.3 pJ)
  pj_per_mac_32: 2.66                 # published: Knowles (2 x 3.3 pJ, less the memory and the idle loop)
  pj_per_vector_op: 1.5               # assumed: as a multiply-add
  pj_per_tcm_byte: 2.15               # published: Knowles (31%, over 24 bytes)
  pj_per_exchange_byte: 8             # assumed: 0.1 pJ for a bit and a millimetre, over 10 mm
  pj_per_hop_byte: 1                  # assumed: a router, and a link of one tile's width
  pj_per_shared_byte: 10              # assumed: a large SRAM, and the way to it
  pj_per_main_byte: 160               # assumed: DDR4 at 20 pJ a bit
  pj_per_link_byte: 60                # assumed: both ends of a serial lane
  pj_per_tile_cycle: 20               # published: Knowles (12%)
  leakage_watts_per_mm2: 0.04         # assumed

# Knowles gives 823 mm2 in 7 nm, spare tiles included: 49% SRAM, 26% tile logic, 9% fabric, 16% the rest.
area:
  mm2_per_tcm_mib: 0.44957            # published: Knowles (49%, over 897 MiB)
  mm2_per_tile: 0.07017               # published: Knowles (26%, over 1,472 tiles, less the next two)
  mm2_per_mac: 0.0008                 # assumed: a third of the tile's logic
  mm2_per_vector_byte: 0.003          # assumed: a sixth of the tile's logic
  mm2_per_exchange_byte: 0.01258      # published: Knowles (9%, over 1,472 ports of 4 bytes)
  mm2_per_router_byte: 0.004          # assumed
  mm2_per_shared_mib: 0.45            # assumed: as the TCM
  mm2_per_main_gb_per_s: 0.05         # assumed: as an HBM2 interface
  mm2_rest: 131.43                    # published: Knowles (16%, less the line above)

tiles:
  count: 1472                         # published: Jia
  copy_bytes_per_cycle: 8             # published: ipu-stack
  vector:
    workers: 6                        # published: Jia
    issue_cycles: 6                   # published: Jia (the workers are served in fixed rotation)
    bytes: 8                          # published: PopLibs
    reduce_bytes_per_cycle: 4         # fitted: mk1-reduce
    combine_cycles: 1087              # fitted: mk1-reduce
    reduce_slots_16: 4.5              # published: PopLibs (its general reduction vertex)
    row_slots: 30                     # published: PopLibs (likewise)
    window_slots: 6                   # assumed
    slots_16: {reciprocal: 15, divide: 21, sqrt: 23, rsqrt: 19, exp: 4, log: 4, tanh: 2, sigmoid: 4, erf: 52, gelu_tanh: 5, gelu_erf: 64}  # published: PopLibs
    slots_32: {reciprocal: 6, divide: 10, sqrt: 10, rsqrt: 8, exp: 6, log: 12, tanh: 10, sigmoid: 10, erf: 82, gelu_tanh: 10, gelu_erf: 44}  # published: PopLibs
    slots_16.trigonometric: 80        # assumed: a library routine for each lane
    slots_32.trigonometric: 40        # assumed: likewise
  matrix:
    units: 1                          # published: PopLibs (the AMP unit)
    modes:
      - {input: float16, partials: float16, block_in: 16, block_out: 16, row_cycles: 4}    # published: PopLibs
      - {input: float16, partials: float32, block_in: 16, block_out: 8, row_cycles: 4}     # published: PopLibs
      - {input: float32, partials: float32, block_in: 8, block_out: 16, row_cycles: 8}     # published: PopLibs
      # The chip has no bfloat16. These let a model be studied as if it ran like float16.
      - {input: bfloat16, partials: bfloat16, block_in: 16, block_out: 16, row_cycles: 4}  # assumed
      - {input: bfloat16, partials: float32, block_in: 16, block_out: 8, row_cycles: 4}    # assumed
    row_grain: 6                      # published: PopLibs (the six workers share the rows)
    load_bytes_per_cycle: 16          # assumed: the wider of the two weight loads in PopLibs
    block_cycles: 25                  # published: PopLibs (the supervisor's work for each block)
    drain_cycles: 114                 # published: PopLibs (19 slots of a worker)
    start_cycles: 157                 # fitted: bow-tile
    image_row_cycles: 163             # fitted: mk1-conv
    packs_operands: true              # published: PopLibs (its planner charges every operand to the exchange)
    pack_bytes_per_cycle: 2.62        # fitted: bow-matmul
    zeroes_partials: true             # published: PopLibs
    finish_cycles: 219                # fitted: bow-matmul
    grouped_macs_per_cycle: 16        # assumed: from PopLibs' SLIC vertex with one channel in a group
  code:
    instruction_bytes: 4              # assumed: as the exchange instructions in ipu-stack
    pointer_bytes: 4                  # assumed
    control_bytes_per_step: 12        # assumed
    exchange_bytes_per_send: 6        # assumed
    exchange_bytes_per_receive: 10    # assumed
    stack_bytes: 1.5 KiB              # assumed

memory:
  tcm:
    size: 624 KiB                     # published: Jia
    alignment: 8                      # assumed: one vector
  main:                               # Streaming memory, which four chips share through a gateway.
    size: 64 GB                       # published: Datasheet (a quarter of 256 GB)
    bandwidth: 5 GB/s                 # assumed: a quarter of two DDR4 modules
    latency: 1 us                     # assumed
  dma:
    setup: 600                        # assumed: a sync with the gateway
    burst: 64 B                       # assumed: one DDR4 burst

exchange:
  bytes_per_cycle: 4                  # published: ipu-stack
  paired_receive: true                # published: PopLibs
  latency: 59                         # published: Jia (the nearest pair of tiles)
  latency_per_hop: 2.8                # published: Jia (157 cycles for the worst pair, over 35 hops)
  sync_latency: 136                   # fitted: mk1-exchange; Knowles gives 150
  sync_per_hop: 0                     # fitted: mk1-exchange; every tile joins every barrier
  cycles_per_fragment: 3              # published: ipu-stack

links:
  topology: ladder                    # assumed: the Datasheet's 2D torus, two chips wide
  wrap_from: 4                        # assumed: the rails are closed from two machines on
  bandwidth: 16 GB/s                  # assumed: Knowles' 320 GB/s, over ten links and both ways
  latency: 160 ns                     # published: Jia (each further hop)
  setup: 364 ns                       # published: Jia (524 ns over one link, less the hop)
  collective_setup: 20 us             # assumed: the chips meet through their sync network, and set up the links
  rung:
    bandwidth: 48 GB/s                # assumed: three links, as within a Mk1 card
    latency: 269 ns                   # published: Jia (633 ns within a card, less the setup)
  rack:
    chips: 64                         # published: Datasheet (POD64)
    bandwidth: 3.125 GB/s             # published: Datasheet (a quarter of a 100 Gbit/s gateway link)
    latency: 2 us                     # assumed
    barrier: 2310 us                  # fitted: pod-resnet50-training
  host:
    bandwidth: 3.125 GB/s             # assumed: a quarter of a 100 Gbit/s network card
    latency: 8.81 us                  # published: Jia
