format: 1
extends: qwen3
config:
  hidden_size: 2048
  intermediate_size: 6144
  num_hidden_layers: 24
  num_key_value_heads: 4
  head_dim: null
  num_local_experts: 128
  num_experts_per_tok: 8
  moe_intermediate_size: 768
  norm_topk_prob: false
  decoder_sparse_step: 1
  mlp_only_layers: null
spellings: {num_experts: num_local_experts}
traits:
  class: Qwen3Moe
  slides: true
  layer_types: null
  sparse: $num_local_experts > 0 and ($layer + 1) % $decoder_sparse_step == 0
only_in_training: {output_router_logits: false}
modules:
  router: mlp.gate
  expert_gate: mlp.experts.*.gate_proj
  expert_up: mlp.experts.*.up_proj
  expert_down: mlp.experts.*.down_proj
