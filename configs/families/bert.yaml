format: 1
config:
  vocab_size: 30522
  hidden_size: 768
  intermediate_size: 3072
  num_hidden_layers: 12
  num_attention_heads: 12
  hidden_act: gelu
  max_position_embeddings: 512
  type_vocab_size: 2
  layer_norm_eps: 1e-12
  tie_word_embeddings: true
  num_labels: 2
  hidden_dropout_prob: 0.1
  attention_probs_dropout_prob: 0.1
  classifier_dropout: null
traits:
  class: Bert
  norm: layer
  epsilon: $layer_norm_eps
  query_bias: true
  output_bias: true
  mlp_bias: true
  pooler_act: tanh
  embedding_dropout: $hidden_dropout_prob
  attention_dropout: $attention_probs_dropout_prob
  residual_dropout: $hidden_dropout_prob
  head_dropout: $hidden_dropout_prob
only: {is_decoder: false, add_cross_attention: false, position_embedding_type: absolute, pruned_heads: null}
only_in_training: {problem_type: single_label_classification}
modules:
  base: bert
  words: embeddings.word_embeddings
  positions: embeddings.position_embeddings
  token_types: embeddings.token_type_embeddings
  embedding_norm: embeddings.LayerNorm
  layers: encoder.layer
  attention: attention
  query: attention.self.query
  key: attention.self.key
  value: attention.self.value
  output: attention.output.dense
  after_attention_sum: attention.output.LayerNorm
  mlp: output
  up: intermediate.dense
  down: output.dense
  after_mlp_sum: output.LayerNorm
  pooler: pooler.dense
  head_transform: cls.predictions.transform.dense
  head_norm: cls.predictions.transform.LayerNorm
  head: cls.predictions.decoder
  head_bias: cls.predictions.bias
  classifier: classifier
heads:
  Model: [pooler]
  ForMaskedLM: [words]
  ForSequenceClassification: [pooler, sequence_classes]
  ForTokenClassification: [token_classes]
