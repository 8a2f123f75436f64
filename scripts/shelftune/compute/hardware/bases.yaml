# The published dimensions of the GPU presets' bases, and the GPU that each preset is made for.
openai/gpt-oss-20b:
  gpu: RTX 5060 Ti
  config:
    model_type: gpt_oss
    num_hidden_layers: 24
    hidden_size: 2880
    intermediate_size: 2880
    num_attention_heads: 64
    num_key_value_heads: 8
    head_dim: 64
    vocab_size: 201088
    num_local_experts: 32
    num_experts_per_tok: 4
    sliding_window: 128
    layer_types: [
      sliding_attention, full_attention, sliding_attention, full_attention,
      sliding_attention, full_attention, sliding_attention, full_attention,
      sliding_attention, full_attention, sliding_attention, full_attention,
      sliding_attention, full_attention, sliding_attention, full_attention,
      sliding_attention, full_attention, sliding_attention, full_attention,
      sliding_attention, full_attention, sliding_attention, full_attention,
    ]
    quantization_config: {quant_method: mxfp4}
Qwen/Qwen2.5-Coder-7B-Instruct:
  gpu: RTX 4060
  config:
    model_type: qwen2
    num_hidden_layers: 28
    hidden_size: 3584
    intermediate_size: 18944
    num_attention_heads: 28
    num_key_value_heads: 4
    vocab_size: 152064
Qwen/Qwen3-4B-Instruct-2507:
  gpu: RTX 4060
  config:
    model_type: qwen3
    num_hidden_layers: 36
    hidden_size: 2560
    intermediate_size: 9728
    num_attention_heads: 32
    num_key_value_heads: 8
    head_dim: 128
    vocab_size: 151936
    tie_word_embeddings: true
TinyLlama/TinyLlama-1.1B-Chat-v1.0:
  gpu: RTX 5060 Ti
  config:
    model_type: llama
    num_hidden_layers: 22
    hidden_size: 2048
    intermediate_size: 5632
    num_attention_heads: 32
    num_key_value_heads: 4
    vocab_size: 32000
HuggingFaceTB/SmolLM2-1.7B-Instruct:
  gpu: RTX 4060
  config:
    model_type: llama
    num_hidden_layers: 24
    hidden_size: 2048
    intermediate_size: 8192
    num_attention_heads: 32
    num_key_value_heads: 32
    vocab_size: 49152
    tie_word_embeddings: true
Qwen/Qwen3.5-4B:
  gpu: RTX 4060
  config:
    model_type: qwen3_5_text
    num_hidden_layers: 32
    hidden_size: 2560
    intermediate_size: 9216
    num_attention_heads: 16
    num_key_value_heads: 4
    head_dim: 256
    linear_num_key_heads: 16
    linear_num_value_heads: 32
    linear_key_head_dim: 128
    linear_value_head_dim: 128
    vocab_size: 248320
    tie_word_embeddings: true
Qwen/Qwen3.5-9B:
  gpu: RTX 5060 Ti
  config:
    model_type: qwen3_5_text
    num_hidden_layers: 32
    hidden_size: 4096
    intermediate_size: 12288
    num_attention_heads: 16
    num_key_value_heads: 4
    head_dim: 256
    linear_num_key_heads: 16
    linear_num_value_heads: 32
    linear_key_head_dim: 128
    linear_value_head_dim: 128
    vocab_size: 248320
Qwen/Qwen3.5-27B:
  gpu: RTX 4090
  config:
    model_type: qwen3_5_text
    num_hidden_layers: 64
    hidden_size: 5120
    intermediate_size: 17408
    num_attention_heads: 24
    num_key_value_heads: 4
    head_dim: 256
    linear_num_key_heads: 16
    linear_num_value_heads: 48
    linear_key_head_dim: 128
    linear_value_head_dim: 128
    vocab_size: 248320
HuggingFaceTB/SmolLM3-3B:
  gpu: RTX 5060 Ti
  config:
    model_type: smollm3
    num_hidden_layers: 36
    hidden_size: 2048
    intermediate_size: 11008
    num_attention_heads: 16
    num_key_value_heads: 4
    vocab_size: 128256
    tie_word_embeddings: true
