# The shapes of Mixtral 8x7B. A step is as llama-8b's, and each token takes `top_k` of each layer's experts.
format: 1
name: mixtral-8x7b
description: Mixtral 8x7B's shapes; decodes one token, or prefills with model.tokens
params: {batch: 1, tokens: 1, context: 2048, depth: 32, width: 4096, hidden: 14336, heads: 32, key_value_heads: 8,
         words: 32000, experts: 8, top_k: 2}
dtype: bfloat16
inputs:
  ids: {shape: [$batch, $tokens], dtype: int32}

blocks:
  decoder_layer:
    layers:
      - {name: attention_norm, op: rms_norm, epsilon: 1e-5}
      - {name: attention, op: grouped_query_attention, head_dim: $width / $heads, num_query_heads: $heads,
         num_key_value_heads: $key_value_heads, use_bias: false, use_causal_mask: true, rotary_wavelength: 1000000,
         context: $context}
      - {name: attention_add, op: add, inputs: [attention, x]}
      - {name: norm, op: rms_norm, epsilon: 1e-5}
      - {name: experts, op: top_k_experts, experts: $experts, units: $hidden, top_k: $top_k}
      - {name: add, op: add, inputs: [experts, attention_add]}

layers:
  - {name: embedding, op: embedding, input_dim: $words, output_dim: $width}
  - {name: decoder, block: decoder_layer, repeat: $depth}
  - {name: last_token, op: slice, begin: [0, $tokens - 1, 0], size: [$batch, 1, $width]}
  - {name: norm, op: rms_norm, epsilon: 1e-5}
  - {name: logits, op: dense, units: $words, use_bias: false}
