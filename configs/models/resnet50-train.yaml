format: 1
extends: resnet50
name: resnet50-train
description: ResNet-50 v1.5, training with momentum
params: {batch: 4}
inputs:
  labels: {shape: [$batch], dtype: int32}
layers:
  - {name: loss, op: softmax_cross_entropy, inputs: [logits, labels]}
training: {loss: loss, optimizer: momentum, learning_rate: 0.1, loss_scale: 128}
