format: 1
name: mnist-mlp
description: a classifier of 28 x 28 images with one hidden layer, training
params: {batch: 100, units: 128}
inputs:
  image: {shape: [$batch, 784]}
  labels: {shape: [$batch], dtype: int32}
layers:
  - {name: hidden, op: dense, inputs: [image], units: $units, activation: relu}
  - {name: logits, op: dense, units: 10}
  - {name: loss, op: softmax_cross_entropy, inputs: [logits, labels]}
training: {loss: loss, optimizer: adam, learning_rate: 0.002}
