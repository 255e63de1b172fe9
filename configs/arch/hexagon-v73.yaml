format: 1
extends: hexagon-v75
description: Qualcomm Hexagon HTP v73 (Snapdragon 8 Gen 2)
validation: Checked against the chip on four whole models (hexagon-models within 20%).

clock: 1.1 GHz                        # assumed

tiles:
  vector:
    main_bandwidth: 23 GB/s           # assumed: v75's, scaled by the peak rates of their memories
memory:
  main:
    bandwidth: 52 GB/s                # assumed: v75's, scaled by the peak rates of their memories (67 to 77)
