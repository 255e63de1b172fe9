format: 1
config:
  vocab_size: 50257
  n_positions: 1024
  n_embd: 768
  n_layer: 12
  n_head: 12
  n_inner: null
  activation_function: gelu_new
  layer_norm_epsilon: 1e-5
  scale_attn_weights: true
  scale_attn_by_inverse_layer_idx: false
  tie_word_embeddings: true
  resid_pdrop: 0.1
  embd_pdrop: 0.1
  attn_pdrop: 0.1
spellings:
  {hidden_size: n_embd, max_position_embeddings: n_positions, num_attention_heads: n_head, num_hidden_layers: n_layer}
traits:
  class: GPT2
  causal: true
  norm: layer
  epsilon: $layer_norm_epsilon
  hidden_size: $n_embd
  intermediate_size: $n_inner
  num_hidden_layers: $n_layer
  num_attention_heads: $n_head
  max_position_embeddings: $n_positions
  hidden_act: $activation_function
  unscaled_scores: not $scale_attn_weights
  kernels_by_input: true
  query_bias: true
  output_bias: true
  mlp_bias: true
  embedding_dropout: $embd_pdrop
  attention_dropout: $attn_pdrop
  residual_dropout: $resid_pdrop
only: {add_cross_attention: false, pruned_heads: null}
modules:
  base: transformer
  words: wte
  positions: wpe
  layers: h
  before_attention: ln_1
  attention: attn
  query_key_value: attn.c_attn
  output: attn.c_proj
  before_mlp: ln_2
  mlp: mlp
  up: mlp.c_fc
  down: mlp.c_proj
  final_norm: ln_f
  head: lm_head
heads: {LMHeadModel: [words], Model: []}
