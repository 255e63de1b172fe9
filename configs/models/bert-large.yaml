# Devlin et al., "BERT: Pre-training of Deep Bidirectional Transformers for Language Understanding".
# The last encoder layer's output is `encoder`. Sequences are full, so there is no attention mask.
format: 1
name: bert-large
description: BERT-large, inference on sequences of 128 tokens
params: {batch: 1, sequence: 128, depth: 24, width: 1024, heads: 16, words: 30522, positions: 512, dropout: 0.1,
         serialization_factor: 1}
dtype: float16
inputs:
  ids: {shape: [$batch, $sequence], dtype: int32}
  segments: {shape: [$batch, $sequence], dtype: int32}

blocks:
  encoder_layer:
    layers:
      - {name: attention, op: multi_head_attention, num_heads: $heads, key_dim: $width / $heads, dropout: $dropout}
      - {name: attention_dropout, op: dropout, rate: $dropout}
      - {name: attention_add, op: add, inputs: [attention_dropout, x]}
      - {name: attention_norm, op: layer_norm, epsilon: 1e-12}
      - {name: expand, op: dense, units: $width * 4}
      - {name: gelu, op: gelu, approximate: true}
      - {name: contract, op: dense, units: $width}
      - {name: dropout, op: dropout, rate: $dropout}
      - {name: add, op: add, inputs: [dropout, attention_norm]}
      - {name: norm, op: layer_norm, epsilon: 1e-12}

layers:
  - {name: word_embedding, op: embedding, inputs: [ids], input_dim: $words, output_dim: $width,
     serialization_factor: $serialization_factor}
  - {name: segment_embedding, op: embedding, inputs: [segments], input_dim: 2, output_dim: $width}
  - {name: position_table, op: weight, shape: [$positions, $width]}
  - {name: position_embedding, op: slice, begin: [0, 0], size: [$sequence, $width]}
  - {name: embedding, op: add, inputs: [word_embedding, segment_embedding, position_embedding]}
  - {name: embedding_norm, op: layer_norm, epsilon: 1e-12}
  - {name: embedding_dropout, op: dropout, rate: $dropout}
  - {name: encoder, block: encoder_layer, repeat: $depth}
  - {name: first_token, op: slice, begin: [0, 0, 0], size: [$batch, 1, $width]}
  - {name: first_row, op: flatten}
  - {name: pooled, op: dense, units: $width, activation: tanh}
outputs: [encoder, pooled]
