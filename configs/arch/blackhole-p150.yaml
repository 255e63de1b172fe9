# The sources are those of wormhole-n150, and so is every fitted number.
format: 1
extends: wormhole-n150
description: Tenstorrent Blackhole p150
validation: Checked on products (tenstorrent-matmul). Its network has not been measured, nor has a whole model.

clock: 1.35 GHz                       # published: Metal

area:                                 # Half of wormhole-n150's, for a 6 nm process.
  mm2_per_tcm_mib: 0.55               # assumed
  mm2_per_tile: 0.5                   # assumed
  mm2_per_mac: 0.001                  # assumed
  mm2_per_vector_byte: 0.0025         # assumed
  mm2_per_router_byte: 0.002          # assumed
  mm2_per_shared_mib: 0.55            # assumed

tiles:
  count: 130                          # published: Metal (13 x 10 in use)
  copy_bytes_per_cycle: 128           # assumed: over both networks

memory:
  tcm:
    size: 1536 KiB                    # published: Metal
    alignment: 64                     # assumed: one flit
  main:
    size: 32 GiB                      # published: Metal
    bandwidth: 512 GB/s               # published: Metal
    # published: Metal (the routers at which the tiles reach each channel on network 0)
    controllers: [[0, 11], [0, 2], [0, 9], [0, 5], [9, 11], [9, 3], [9, 8], [9, 6]]
  dma:
    burst: 64 B                       # assumed: one flit

exchange:
  shape: [17, 12]                     # published: Metal
  spare_columns: [0, 8, 9, 16]        # published: Metal; that the last is the column not in use is assumed
  spare_rows: [0, 1]                  # published: Metal
  bytes_per_cycle: 64                 # published: Tenstorrent's ISA documentation
