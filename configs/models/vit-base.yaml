# Dosovitskiy et al., "An Image is Worth 16x16 Words", ViT-B/16.
format: 1
name: vit-base
description: ViT-Base with 16 x 16 patches, inference on 224 x 224 images
params: {batch: 1, size: 224, patch: 16, depth: 12, width: 768, heads: 12, classes: 1000,
         patches: ($size / $patch) * ($size / $patch)}
dtype: float16
inputs:
  image: {shape: [$batch, $size, $size, 3]}

blocks:
  encoder_layer:
    layers:
      - {name: attention_norm, op: layer_norm, epsilon: 1e-6}
      - {name: attention, op: multi_head_attention, num_heads: $heads, key_dim: $width / $heads}
      - {name: attention_add, op: add, inputs: [attention, x]}
      - {name: norm, op: layer_norm, epsilon: 1e-6}
      - {name: expand, op: dense, units: $width * 4}
      - {name: gelu, op: gelu, approximate: true}
      - {name: contract, op: dense, units: $width}
      - {name: add, op: add, inputs: [contract, attention_add]}

layers:
  - {name: patch_embedding, op: conv2d, inputs: [image], filters: $width, kernel_size: $patch, strides: $patch}
  - {name: patch_tokens, op: reshape, target_shape: [$patches, $width]}
  - {name: class_token, op: weight, shape: [1, 1, $width], broadcast_to: [$batch, 1, $width]}
  - {name: tokens, op: concat, inputs: [class_token, patch_tokens], axis: 1}
  - {name: position_embedding, op: weight, shape: [$patches + 1, $width]}
  - {name: embedding, op: add, inputs: [tokens, position_embedding]}
  - {name: encoder, block: encoder_layer, repeat: $depth}
  - {name: first_token, op: slice, begin: [0, 0, 0], size: [$batch, 1, $width]}
  - {name: first_row, op: flatten}
  - {name: norm, op: layer_norm, epsilon: 1e-6}
  - {name: logits, op: dense, units: $classes}
