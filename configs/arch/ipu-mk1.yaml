# The tile and the fabric are those of ipu-mk2, except for what stands here.
# Sources:
#   Jia      Jia et al., arXiv 1912.03413, as quoted by others, among them apaperaday.com
#   PopLibs  github.com/graphcore/poplibs (2023), lib/poplin/PerformanceEstimation.hpp
format: 1
extends: ipu-mk2
description: Graphcore IPU Mk1 (GC2)
validation: The IPUs share constants that were fitted on Mk1 and Bow.

clock: 1.6 GHz                        # published: Jia

energy:                               # 16 nm.
  pj_per_mac_8: 0.7                   # assumed: 1.4 times ipu-mk2's
  pj_per_mac_16: 2.1                  # assumed: likewise
  pj_per_mac_32: 3.7                  # assumed: likewise
  pj_per_vector_op: 2.1               # assumed: likewise
  pj_per_tcm_byte: 2.15               # assumed: an older process, but a smaller memory
  pj_per_exchange_byte: 11            # assumed: 1.4 times ipu-mk2's
  pj_per_tile_cycle: 22               # assumed: an older process, but less logic
  leakage_watts_per_mm2: 0.02         # assumed

area:
  mm2_per_shared_mib: 1.15            # assumed: as the TCM
  mm2_per_tcm_mib: 1.15               # assumed: 2.5 times ipu-mk2's
  mm2_per_tile: 0.14                  # assumed: twice ipu-mk2's
  mm2_per_mac: 0.0016                 # assumed: likewise
  mm2_per_vector_byte: 0.006          # assumed: likewise
  mm2_per_exchange_byte: 0.0145       # assumed: wires shrink little

tiles:
  count: 1216                         # published: Jia
  matrix:
    modes:
      - {input: float16, partials: float16, block_in: 16, block_out: 8, row_cycles: 4}    # published: PopLibs
      - {input: float16, partials: float32, block_in: 16, block_out: 8, row_cycles: 4}    # published: PopLibs
      - {input: float32, partials: float32, block_in: 8, block_out: 8, row_cycles: 8}     # published: PopLibs
      - {input: bfloat16, partials: bfloat16, block_in: 16, block_out: 8, row_cycles: 4}  # assumed: as float16
      - {input: bfloat16, partials: float32, block_in: 16, block_out: 8, row_cycles: 4}   # assumed: as float16
    load_bytes_per_cycle: 8           # assumed: the narrower of the two weight loads in PopLibs
    # A restriction of Poplar 1.0, not of the chip: its three-channel layers ran at the workers' rate. 0 lifts it.
    least_channels: 4                 # fitted: mk1-conv-rgb, as a choice between that and none

memory:
  tcm:
    size: 256 KiB                     # published: Jia
  main:                               # The card has no memory of its own; this is the host's, over PCIe.
    size: 64 GB                       # assumed
    bandwidth: 6 GB/s                 # assumed
    latency: 8.81 us                  # published: Jia

links:
  wrap_from: 0                        # published: Jia (an open ladder of cards)
  bandwidth: 27.7 GB/s                # published: Jia (between cards)
  collective_setup: 0                 # assumed: no measured row of this chip has one
  rung:
    bandwidth: 55 GB/s                # published: Jia (within a card)
  rack:
    chips: 0                          # assumed: one ladder, however long
  host:
    bandwidth: 5.86 GB/s              # published: Jia
