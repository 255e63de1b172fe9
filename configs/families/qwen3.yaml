format: 1
extends: qwen2
config: {head_dim: 128, attention_bias: false}
traits: {class: Qwen3, output_bias: $attention_bias}
modules: {query_norm: self_attn.q_norm, key_norm: self_attn.k_norm}
