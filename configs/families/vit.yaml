format: 1
config:
  image_size: 224
  patch_size: 16
  num_channels: 3
  hidden_size: 768
  intermediate_size: 3072
  num_hidden_layers: 12
  num_attention_heads: 12
  head_dim: null
  hidden_act: gelu
  layer_norm_eps: 1e-12
  qkv_bias: true
  pooler_output_size: null
  pooler_act: tanh
  num_labels: 2
  hidden_dropout_prob: 0
  attention_probs_dropout_prob: 0
traits:
  class: ViT
  norm: layer
  epsilon: $layer_norm_eps
  query_bias: $qkv_bias
  output_bias: true
  mlp_bias: true
  embedding_dropout: $hidden_dropout_prob
  attention_dropout: $attention_probs_dropout_prob
  residual_dropout: $hidden_dropout_prob
only: {pruned_heads: null}
only_in_training: {problem_type: single_label_classification}
modules:
  base: vit
  embeddings: embeddings
  patches: embeddings.patch_embeddings.projection
  class_token: embeddings.cls_token
  positions: embeddings.position_embeddings
  layers: encoder.layer
  before_attention: layernorm_before
  attention: attention
  query: attention.attention.query
  key: attention.attention.key
  value: attention.attention.value
  output: attention.output.dense
  before_mlp: layernorm_after
  mlp: output
  up: intermediate.dense
  down: output.dense
  final_norm: layernorm
  pooler: pooler.dense
  classifier: classifier
heads: {Model: [pooler], ForImageClassification: [sequence_classes]}
