format: 1
extends: hexagon-v75
description: Qualcomm Hexagon HTP v73 (Snapdragon 8 Gen 2)
validation: Fitted to four whole models. On forty others, which the fit never saw, the mean error is about 50%.

clock: 1.1 GHz                        # assumed

tiles:
  vector:
    main_bandwidth: 23 GB/s           # assumed: v75's, scaled by the peak rates of their memories
memory:
  main:
    bandwidth: 52 GB/s                # assumed: v75's, scaled by the peak rates of their memories (67 to 77)
