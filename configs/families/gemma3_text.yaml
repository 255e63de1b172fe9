format: 1
extends: gemma2
config:
  vocab_size: 262208
  max_position_embeddings: 131072
  rope_theta: 1000000
  rope_local_base_freq: 10000
  sliding_window_pattern: 6
  final_logit_softcapping: null
spellings: {_sliding_window_pattern: sliding_window_pattern}
traits:
  class: Gemma3
  slides: ($layer + 1) % $sliding_window_pattern != 0
  attn_logit_softcapping: null  # transformers stores this key, and does not apply it.
modules: {query_norm: self_attn.q_norm, key_norm: self_attn.k_norm}
heads: {TextModel: []}
