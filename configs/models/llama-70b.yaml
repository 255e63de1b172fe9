format: 1
extends: llama-8b
name: llama-70b
description: Llama 3 70B's shapes; decodes one token, or prefills with model.tokens
params: {depth: 80, width: 8192, hidden: 28672, heads: 64}
