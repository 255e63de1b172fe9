format: 1
extends: ipu-mk2
description: Graphcore C600, a Mk2 on a PCIe card
validation: Checked against inference of whole models on the card.

clock: 1.5 GHz  # assumed: from the card's stated 280 TFLOP/s
