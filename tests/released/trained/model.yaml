format: 1
inputs: {x: [1, 2]}
layers: [{name: y, op: dense, units: 2}]
