# Fedus et al., "Switch Transformers", with the dispatch of Lepikhin et al., "GShard".
format: 1
name: moe
description: a mixture of experts with one on each of 8 replicas, training
params: {batch: 1, tokens: 2048, width: 1024, units: 4096, capacity_factor: 1}
dtype: float16
inputs:
  x: {shape: [$batch, $tokens, $width], requires_grad: true}
  target: {shape: [$batch, $tokens, $width]}
layers:
  - {name: experts, op: mixture_of_experts, inputs: [x], units: $units, capacity_factor: $capacity_factor}
  - {name: residual, op: add, inputs: [experts, x]}
  - {name: error, op: subtract, inputs: [residual, target]}
  - {name: squared, op: multiply, inputs: [error, error]}
  - {name: loss, op: reduce_mean}
training: {loss: loss, optimizer: sgd, learning_rate: 0.1, loss_scale: 1024}
plan: {replicas: 8}
