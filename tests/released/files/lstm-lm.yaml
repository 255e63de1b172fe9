# Zaremba et al., "Recurrent Neural Network Regularization", with the tied table of Press and Wolf.
format: 1
name: lstm-lm
description: a language model of two LSTMs with a tied table of 32,000 words, training
params: {batch: 16, steps: 50, units: 1024, words: 32000, dropout: 0.5, serialization_factor: 1, slices: 1}
dtype: float16
inputs:
  ids: {shape: [$batch, $steps], dtype: int32}
  labels: {shape: [$batch, $steps], dtype: int32}
layers:
  - {name: embed, op: embedding, inputs: [ids], input_dim: $words, output_dim: $units,
     serialization_factor: $serialization_factor}
  - {name: embed_dropout, op: dropout, rate: $dropout}
  - repeat: 2
    layers:
      - {name: lstm, op: lstm, units: $units, return_sequences: true}
      - {name: dropout, op: dropout, rate: $dropout}
  - {name: logits, op: dense, tied_to: embed}
  - {name: loss, op: softmax_cross_entropy, inputs: [logits, labels], slices: $slices}
training: {loss: loss, optimizer: sgd, learning_rate: 1, loss_scale: 128}
