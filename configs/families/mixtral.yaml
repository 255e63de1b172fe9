format: 1
extends: mistral
config: {rms_norm_eps: 1e-5, rope_theta: 1000000, sliding_window: null, num_local_experts: 8, num_experts_per_tok: 2}
spellings: {num_experts: num_local_experts}
traits: {class: Mixtral, layer_types: null, sparse: true, moe_intermediate_size: $intermediate_size, norm_topk_prob: true}
only_in_training: {output_router_logits: false, router_jitter_noise: 0}
modules:
  mlp: block_sparse_moe
  router: block_sparse_moe.gate
  expert_gate: block_sparse_moe.experts.*.w1
  expert_up: block_sparse_moe.experts.*.w3
  expert_down: block_sparse_moe.experts.*.w2
