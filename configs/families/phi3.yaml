format: 1
extends: llama
config:
  vocab_size: 32064
  hidden_size: 3072
  intermediate_size: 8192
  max_position_embeddings: 4096
  original_max_position_embeddings: 4096
  rms_norm_eps: 1e-5
  sliding_window: null
  resid_pdrop: 0
traits:
  class: Phi3
  attention_bias: false
  mlp_bias: false
  slides: true
  partial_rotary: true
  residual_dropout: $resid_pdrop
modules: {query_key_value: self_attn.qkv_proj, gate_up: mlp.gate_up_proj}
