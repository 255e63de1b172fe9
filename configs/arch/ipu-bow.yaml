format: 1
extends: ipu-mk2
description: Graphcore Bow IPU, a Mk2 at a higher clock
validation: The IPUs share constants that were fitted on Mk1 and Bow.

clock: 1.85 GHz  # published: github.com/graphcore-research/tessellate-ipu, notebook "IPU Peak Flops"
