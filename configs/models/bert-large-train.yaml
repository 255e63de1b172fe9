# Pre-training: the masked words stand first in each sequence, so that only those rows reach the word head.
format: 1
extends: bert-large
name: bert-large-train
description: BERT-large, pre-training with Adam on 4 stages x 4 replicas
params: {batch: 2, masked: 20, serialization_factor: 6}
inputs:
  masked_words: {shape: [$batch, $masked], dtype: int32}
  is_next: {shape: [$batch], dtype: int32}
layers:
  - {name: next_logits, op: dense, inputs: [pooled], units: 2}
  - {name: next_loss, op: softmax_cross_entropy, inputs: [next_logits, is_next]}
  - {name: masked_rows, op: slice, inputs: [encoder], begin: [0, 0, 0], size: [$batch, $masked, $width]}
  - {name: transform, op: dense, units: $width}
  - {name: transform_gelu, op: gelu, approximate: true}
  - {name: transform_norm, op: layer_norm, epsilon: 1e-12}
  - {name: word_logits, op: dense, tied_to: word_embedding}
  - {name: word_loss, op: softmax_cross_entropy, inputs: [word_logits, masked_words]}
  - {name: loss, op: add, inputs: [word_loss, next_loss]}
outputs: [loss]
training: {loss: loss, optimizer: adam, learning_rate: 1e-4, epsilon: 1e-6, loss_scale: 128}
plan: {stages: 4, replicas: 4, micro_batches: 16, recompute: true, shard_optimizer: true}
