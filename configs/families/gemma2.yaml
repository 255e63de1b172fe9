format: 1
extends: llama
config:
  vocab_size: 256000
  hidden_size: 2304
  intermediate_size: 9216
  num_hidden_layers: 26
  num_attention_heads: 8
  num_key_value_heads: 4
  head_dim: 256
  hidden_activation: gelu_pytorch_tanh
  max_position_embeddings: 8192
  tie_word_embeddings: true
  query_pre_attn_scalar: 256
  sliding_window: 4096
  layer_types: null
  attn_logit_softcapping: 50
  final_logit_softcapping: 30
traits:
  class: Gemma2
  norm: rms_from_one
  scales_embeddings: true
  hidden_act: $hidden_activation
  mlp_bias: false
  slides: $layer % 2 == 0
only: {use_bidirectional_attention: false}
modules:
  after_attention: post_attention_layernorm
  before_mlp: pre_feedforward_layernorm
  after_mlp: post_feedforward_layernorm
