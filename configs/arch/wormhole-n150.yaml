# Sources:
#   ISA    github.com/tenstorrent/tt-isa-documentation, WormholeB0: NoC and DRAMTile
#   Metal  github.com/tenstorrent/tt-metal: soc_descriptors, and the GEMM_FLOPS report
# A fitted number names its set in configs/measurements; docs/accuracy.md has the commands.
format: 1
description: Tenstorrent Wormhole n150
validation: Checked on traces of its network (wormhole-noc, wormhole-dram) and on products (tenstorrent-matmul), and on no whole model.
evidence:
  - {set: wormhole-noc, work: transfers, error_percent: 9.0}
  - {set: wormhole-dram, work: transfers, error_percent: 12.1}
  - {set: tenstorrent-matmul, work: products, dtypes: [bfloat16], error_percent: 12.2}

clock: 1 GHz                          # published: Metal
placement: auto
launch_latency: 10255                 # fitted: tenstorrent-matmul

# No unit cost is published. These are ipu-mk2's 7 nm figures, scaled to a 12 nm process.
energy:
  pj_per_mac_8: 0.5                   # assumed
  pj_per_mac_16: 1                    # assumed
  pj_per_mac_32: 4                    # assumed
  pj_per_vector_op: 2.5               # assumed
  pj_per_tcm_byte: 3.5                # assumed
  pj_per_exchange_byte: 12            # assumed: as a crossbar
  pj_per_hop_byte: 2.5                # assumed: a router, and a link of one tile's width
  pj_per_shared_byte: 16              # assumed
  pj_per_main_byte: 60                # assumed: GDDR6 at 7.5 pJ a bit
  pj_per_link_byte: 60                # assumed
  pj_per_tile_cycle: 200              # assumed
  leakage_watts_per_mm2: 0.02         # assumed

area:
  mm2_per_tcm_mib: 1.1                # assumed
  mm2_per_tile: 1                     # assumed: five RISC-V cores, and the packers
  mm2_per_mac: 0.002                  # assumed
  mm2_per_vector_byte: 0.005          # assumed
  mm2_per_exchange_byte: 0.02         # assumed: as a crossbar
  mm2_per_router_byte: 0.004          # assumed
  mm2_per_shared_mib: 1.1             # assumed
  mm2_per_main_gb_per_s: 0.2          # assumed
  mm2_rest: 200                       # assumed: Ethernet, PCIe, and the tiles that are not in use

tiles:                                # A tile is a Tensix core.
  count: 64                           # published: Metal (8 x 8 in use)
  copy_bytes_per_cycle: 64            # assumed: over both networks
  vector:                             # SFPU
    workers: 1                        # assumed
    issue_cycles: 1                   # assumed
    bytes: 128                        # assumed: 32 lanes of 32 bits
  matrix:
    modes:
      - {input: bfloat16, partials: float32, block_in: 32, block_out: 32, row_cycles: 1}  # published: Metal (HiFi2)
      - {input: float8, partials: float32, block_in: 32, block_out: 32, row_cycles: 0.5}  # assumed: as Metal's LoFi
      - {input: float16, partials: float32, block_in: 32, block_out: 32, row_cycles: 2}   # assumed: four passes (HiFi4)
      - {input: int8, partials: int32, block_in: 32, block_out: 32, row_cycles: 2}        # assumed: four passes
      - {input: float32, partials: float32, block_in: 32, block_out: 32, row_cycles: 4}   # assumed
    efficiency: 0.8                   # fitted: tenstorrent-matmul
    row_grain: 32                     # published: Metal (operands are tiles of 32 x 32)
    load_bytes_per_cycle: 64          # assumed: a block in the time of its 32 rows
    load_overlaps: true               # assumed: the unpackers run ahead
    drain_cycles: 32                  # assumed
    start_cycles: 100                 # assumed
    output_stage: true                # assumed: the packers run behind

memory:
  tcm:                                # L1
    size: 1464 KiB                    # published: Metal
    alignment: 32                     # assumed: one flit
    persistent: false                 # assumed: weights lie in DRAM
  main:
    size: 12 GiB                      # published: ISA
    bandwidth: 288 GB/s               # published: ISA (12 channels of 24 GB/s)
    latency: 175                      # fitted: wormhole-dram
    # published: Metal (the routers at which the tiles reach each channel)
    controllers: [[0, 11], [0, 1], [0, 5], [0, 7], [5, 1], [5, 11], [5, 2], [5, 9], [5, 8], [5, 3], [5, 5], [5, 7]]
  dma:
    burst: 32 B                       # published: ISA (one flit)

exchange:
  topology: torus                     # published: ISA
  shape: [10, 12]                     # published: Metal
  spare_columns: [0, 5]               # published: Metal (DRAM)
  spare_rows: [0, 6]                  # published: Metal (Ethernet)
  networks: 2                         # published: ISA
  one_way: true                       # published: ISA
  bytes_per_cycle: 32                 # published: ISA
  latency: 10                         # published: ISA (about 5 at each end)
  latency_per_hop: 9                  # published: ISA
  sync_latency: 650                   # fitted: wormhole-noc
  dma_bytes_per_cycle: 16.5           # fitted: wormhole-dram
  cycles_per_fragment: 2              # published: ISA (a header flit, and one of data)

links:                                # Ethernet
  topology: mesh                      # assumed
  axes: 2                             # assumed
  bandwidth: 25 GB/s                  # assumed: two ports of 100 Gbit/s
  latency: 1 us                       # assumed
  host:
    bandwidth: 25 GB/s                # assumed: PCIe 4.0 x16
    latency: 2 us                     # assumed
