# A small int8 NPU for a camera: 16 tiles on a mesh, and one channel of LPDDR. It is no real chip; every number is assumed.
format: 1
description: A small int8 NPU
clock: 1 GHz
placement: auto

tiles:
  count: 16
  copy_bytes_per_cycle: 32
  vector: {workers: 1, issue_cycles: 1, bytes: 32}
  matrix:
    modes:
      - {input: int8, partials: int32, block_in: 16, block_out: 16, row_cycles: 1}  # 256 multiply-adds a cycle
    load_bytes_per_cycle: 32
    drain_cycles: 32
    start_cycles: 20
    output_stage: true

memory:
  tcm: {size: 128 KiB, alignment: 32, persistent: false}
  main:
    size: 1 GiB
    bandwidth: 12.8 GB/s
    latency: 100 ns
    controllers: [[0, 0], [1, 0]]
  dma: {setup: 20, burst: 32 B}

exchange:
  topology: mesh
  shape: [4, 4]
  bytes_per_cycle: 16
  link_bytes_per_cycle: 4
  latency: 10
  latency_per_hop: 2
  sync_latency: 20

area:
  mm2_per_tcm_mib: 1.1
  mm2_per_tile: 0.03
  mm2_per_mac: 0.0004
  mm2_per_vector_byte: 0.001
  mm2_per_exchange_byte: 0.005
  mm2_per_router_byte: 0.002
  mm2_per_main_gb_per_s: 0.1
  mm2_rest: 1

energy:
  pj_per_mac_8: 0.3
  pj_per_vector_op: 1
  pj_per_tcm_byte: 1.5
  pj_per_exchange_byte: 4
  pj_per_hop_byte: 1
  pj_per_main_byte: 40
  pj_per_tile_cycle: 5
  leakage_watts_per_mm2: 0.005
