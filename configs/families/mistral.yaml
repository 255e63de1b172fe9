format: 1
extends: llama
config: {intermediate_size: 14336, num_key_value_heads: 8, max_position_embeddings: 131072, sliding_window: 4096,
         layer_types: null}
traits: {class: Mistral, attention_bias: false, mlp_bias: false, slides: true}
