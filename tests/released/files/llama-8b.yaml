# The shapes of Llama 3 8B. A step takes `tokens` new tokens of each sequence, as the last of `context` positions;
# the keys and values of the others are in the cache. It gives the logits of the next token.
#   decode:  tokens 1
#   prefill: tokens equal to context
format: 1
name: llama-8b
description: Llama 3 8B's shapes; decodes one token, or prefills with model.tokens
params: {batch: 1, tokens: 1, context: 2048, depth: 32, width: 4096, hidden: 14336, heads: 32, key_value_heads: 8,
         words: 128256}
dtype: float16
inputs:
  ids: {shape: [$batch, $tokens], dtype: int32}

blocks:
  decoder_layer:
    layers:
      - {name: attention_norm, op: rms_norm, epsilon: 1e-5}
      - {name: attention, op: grouped_query_attention, head_dim: $width / $heads, num_query_heads: $heads,
         num_key_value_heads: $key_value_heads, use_bias: false, use_causal_mask: true, rotary_wavelength: 500000,
         context: $context}
      - {name: attention_add, op: add, inputs: [attention, x]}
      - {name: norm, op: rms_norm, epsilon: 1e-5}
      - {name: gate, op: dense, units: $hidden, use_bias: false, activation: silu}
      - {name: up, op: dense, inputs: [norm], units: $hidden, use_bias: false}
      - {name: gated, op: multiply, inputs: [gate, up]}
      - {name: down, op: dense, units: $width, use_bias: false}
      - {name: add, op: add, inputs: [down, attention_add]}

layers:
  - {name: embedding, op: embedding, input_dim: $words, output_dim: $width}
  - {name: decoder, block: decoder_layer, repeat: $depth}
  - {name: last_token, op: slice, begin: [0, $tokens - 1, 0], size: [$batch, 1, $width]}
  - {name: norm, op: rms_norm, epsilon: 1e-5}
  - {name: logits, op: dense, units: $words, use_bias: false}
