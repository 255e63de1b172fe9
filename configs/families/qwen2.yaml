format: 1
extends: llama
config:
  vocab_size: 151936
  intermediate_size: 22016
  num_key_value_heads: 32
  max_position_embeddings: 32768
  use_sliding_window: false
  sliding_window: 4096
  max_window_layers: 28
  layer_types: null
traits:
  class: Qwen2
  attention_bias: true
  output_bias: false
  mlp_bias: false
  slides: $layer >= $max_window_layers
