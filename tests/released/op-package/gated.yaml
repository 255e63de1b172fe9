format: 1
name: gated
description: A gated feed-forward block, written with built-in ops only
inputs:
  x: {shape: [64, 256]}
layers:
  - {name: gate, op: dense, inputs: [x], units: 512, activation: swish}
  - {name: up, op: dense, inputs: [x], units: 512}
  - {name: gated, op: multiply, inputs: [gate, up]}
  - {name: down, op: dense, units: 256}
