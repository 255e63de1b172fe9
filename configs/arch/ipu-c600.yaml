format: 1
extends: ipu-mk2
description: Graphcore C600, a Mk2 on a PCIe card
validation: The IPUs share constants that were fitted on Mk1 and Bow.

clock: 1.5 GHz  # assumed: from the card's stated 280 TFLOP/s
launch_latency: 46.7 us  # fitted: c600-models (the card's runtime starts each inference)
