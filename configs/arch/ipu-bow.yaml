format: 1
extends: ipu-mk2
description: Graphcore Bow IPU, a Mk2 at a higher clock
validation: Checked against the chip (bow-matmul within 7%, bow-tile within 5%). Training on pods is predicted about 30% too fast.

clock: 1.85 GHz  # published: github.com/graphcore-research/tessellate-ipu, notebook "IPU Peak Flops"
