# The decoder that most other families extend. docs/extending.md explains these files.
format: 1
config:
  vocab_size: 32000
  hidden_size: 4096
  intermediate_size: 11008
  num_hidden_layers: 32
  num_attention_heads: 32
  num_key_value_heads: null
  head_dim: null
  hidden_act: silu
  max_position_embeddings: 2048
  rms_norm_eps: 1e-6
  tie_word_embeddings: false
  attention_bias: false
  mlp_bias: false
  attention_dropout: 0
  rope_theta: 10000
  rope_scaling: null
  rope_parameters: null
  partial_rotary_factor: null
  original_max_position_embeddings: null
traits:
  class: Llama
  causal: true
  norm: rms
  epsilon: $rms_norm_eps
  query_bias: $attention_bias
  output_bias: $attention_bias
  use_sliding_window: true
modules:
  base: model
  words: embed_tokens
  layers: layers
  before_attention: input_layernorm
  attention: self_attn
  query: self_attn.q_proj
  key: self_attn.k_proj
  value: self_attn.v_proj
  output: self_attn.o_proj
  before_mlp: post_attention_layernorm
  mlp: mlp
  gate: mlp.gate_proj
  up: mlp.up_proj
  down: mlp.down_proj
  final_norm: norm
  head: lm_head
heads: {ForCausalLM: [words], Model: []}
