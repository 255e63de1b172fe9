# Sources:
#   Hao         Hao et al., arXiv 2509.23324; measured on a Snapdragon 8 Gen 3
#   ExecuTorch  github.com/pytorch/executorch, backends/qualcomm (qc_schema.py)
#   TVM         github.com/apache/tvm, python/tvm/topi/hexagon/utils.py
# Qualcomm publishes neither clocks nor latencies.
format: 1
description: Qualcomm Hexagon HTP v75 (Snapdragon 8 Gen 3)
validation: Fitted to whole models at batch 1, on v73 and v75.
evidence:
  - {set: hexagon-zoo, work: models, dtypes: [float16, int8], error_percent: 29.0}
  - {set: hexagon-models, work: models, dtypes: [float16, int8], error_percent: 9.1}

clock: 1.47 GHz                       # assumed: Hao's 12.03 TFLOP/s at 4,096 multiply-adds a cycle
placement: auto
launch_latency: 0.227 us              # fitted: hexagon-models, hexagon-zoo
dispatch_latency: 2570                # fitted: hexagon-models, hexagon-zoo

# No unit cost is published. These are ipu-mk2's, scaled to a phone's 4 nm process, for the HTP alone.
energy:
  pj_per_mac_8: 0.15                  # assumed
  pj_per_mac_16: 0.45                 # assumed
  pj_per_mac_32: 1.5                  # assumed
  pj_per_vector_op: 0.6               # assumed
  pj_per_tcm_byte: 0.8                # assumed
  pj_per_exchange_byte: 2             # assumed
  pj_per_hop_byte: 2                  # assumed: a router, and a link of one tile's width
  pj_per_shared_byte: 4               # assumed: a large SRAM, and the way to it
  pj_per_main_byte: 40                # assumed: LPDDR5 at 5 pJ a bit
  pj_per_link_byte: 60                # assumed
  pj_per_tile_cycle: 150              # assumed
  leakage_watts_per_mm2: 0.01         # assumed

area:
  mm2_per_tcm_mib: 0.33               # assumed
  mm2_per_tile: 1                     # assumed
  mm2_per_mac: 0.0003                 # assumed
  mm2_per_vector_byte: 0.002          # assumed
  mm2_per_exchange_byte: 0.001        # assumed
  mm2_per_router_byte: 0.001          # assumed
  mm2_per_shared_mib: 0.33            # assumed: as the TCM
  mm2_per_main_gb_per_s: 0.005        # assumed: its port to the system bus
  mm2_rest: 0.5                       # assumed

tiles:
  count: 1                            # published: Hao
  copy_bytes_per_cycle: 256           # assumed: half of what four vector contexts can load and store
  shuffle_bytes_per_cycle: 3.2        # fitted: hexagon-models, hexagon-zoo
  vector:                             # HVX
    workers: 4                        # published: Hao (4 to 6 contexts)
    issue_cycles: 3.19                # fitted: hexagon-models, hexagon-zoo
    overlap: 0.721                    # fitted: hexagon-models, hexagon-zoo
    float16_slots: 1                  # assumed: it computes in its own qfloat format, and converts
    bytes: 128                        # published: Hao
    row_bytes: 32                     # assumed: a chunk lays four pixels of 8-bit channels in a vector
    main_bandwidth: 26 GB/s           # published: Hao
  matrix:                             # HMX
    units: 1                          # assumed: Hao deduces 1 or 2
    layouts: [crouton]                # published: TVM
    modes:
      - {input: float16, partials: float32, block_in: 32, block_out: 32, row_cycles: 0.25}  # published: Hao
      - {input: int8, partials: int32, block_in: 32, block_out: 32, row_cycles: 0.0625}     # assumed
    row_grain: 32                     # published: Hao (one row costs a whole tile)
    load_bytes_per_cycle: 29.8        # fitted: hexagon-models, hexagon-zoo
    pack_bytes_per_cycle: 1.73        # fitted: hexagon-models, hexagon-zoo
    load_overlaps: true               # assumed
    block_cycles: 0                   # assumed
    drain_cycles: 32                  # assumed
    start_cycles: 1826                # fitted: hexagon-models, hexagon-zoo
    output_stage: true                # published: Hao (a scale and a bias for each column)

memory:
  tcm:                                # VTCM
    size: 8 MiB                       # published: ExecuTorch
    alignment: 128                    # published: Hao (one vector)
    persistent: false                 # assumed: other clients use it between inferences
  main:
    size: 8 GB                        # assumed: the least that such phones have
    bandwidth: 60 GB/s                # published: Hao (by DMA)
    latency: 200                      # assumed
  dma:
    setup: 1 us                       # assumed
    burst: 64 B                       # assumed: one LPDDR5 burst

exchange:                             # Used only if tiles.count is raised.
  bytes_per_cycle: 128                # assumed
  latency: 50                         # assumed
  sync_latency: 100                   # assumed
