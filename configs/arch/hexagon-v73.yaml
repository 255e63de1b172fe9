format: 1
extends: hexagon-v75
description: Qualcomm Hexagon HTP v73 (Snapdragon 8 Gen 2)
validation: Fitted to whole models at batch 1, on v73 and v75.

clock: 1.1 GHz                        # assumed

tiles:
  vector:
    main_bandwidth: 19.5 GB/s         # assumed: as many bytes a cycle as v75
memory:
  main:
    bandwidth: 45 GB/s                # assumed: as many bytes a cycle as v75
