# Sources:
#   Jia        Jia et al., arXiv 1912.03413, with arXiv 2304.08662, as quoted by others; measured on Mk1
#   PopLibs    github.com/graphcore/poplibs (2023), lib/poplin: PerformanceEstimation.hpp, ExchangeEstimator
#   ipu-stack  github.com/osmarks/ipu-stack, an unofficial compiler for the C600
#   Datasheet  Graphcore's Bow-2000 and Pod datasheets
format: 1
description: Graphcore IPU Mk2 (GC200)

clock: 1.33 GHz                       # published: Jia
placement: tcm

tiles:
  count: 1472                         # published: Jia
  copy_bytes_per_cycle: 8             # published: ipu-stack
  vector:
    workers: 6                        # published: Jia
    issue_cycles: 6                   # published: Jia (the workers are served in fixed rotation)
    bytes: 8                          # published: PopLibs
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
    start_cycles: 161                 # assumed: the entry and exit of one vertex
    image_row_cycles: 60              # assumed: 10 slots to set up a row
    packs_operands: true              # published: PopLibs (its planner charges every operand to the exchange)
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
  sync_latency: 91                    # assumed: Jia's transfers with a sync, less those without
  sync_per_hop: 0.5                   # assumed
  cycles_per_fragment: 3              # published: ipu-stack
