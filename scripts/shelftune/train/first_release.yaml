# What the first release trained with, by which its stored runs are known. It never changes.
# A list of digests has one for each chat format, or the one of that file.
hyperparameters: [method, quant, precision, max_length, epochs, text_epochs, max_steps, learning_rate,
  rank, alpha, dropout, batch_size, grad_accum, target_modules, optimizer, scheduler, warmup, weight_decay,
  max_grad_norm, validation, seed, tool_rows, general_rows]
presets:
  small: {max_length: 512, batch_size: 12, optimizer: adamw_whitened, learning_rate: 1.3e-3, rank: 32}
  gpt-oss-20b: {max_length: 1024, batch_size: 16, rank: 32, learning_rate: 2.0e-4, tool_rows: 100}
  qwen3-4b: {max_length: 1024, batch_size: 16, rank: 32, learning_rate: 2.0e-4, tool_rows: 100}
  qwen2.5-coder-7b: {quant: 4bit, max_length: 1024, batch_size: 16, rank: 16, optimizer: adamw_8bit,
    learning_rate: 2.0e-4, tool_rows: 100}
  tinyllama-full: {method: full, max_length: 1024, batch_size: 16, optimizer: adamw_8bit,
    learning_rate: 5.0e-5, scheduler: cosine, tool_rows: 1000}
study/prompts.yaml: [7b5147943967d474]
study/words.yaml: [3472f2230c9a2572]
rehearsal/fillers.yaml: [fc2bff099a6f10e1]
rehearsal/general.yaml: [c86a33c211aa985a]
rehearsal/systems.yaml: [f79e592861066992]
rehearsal/tools.yaml: [e999e07715d65884]
rehearsal/unknown.yaml: [c85bb521f291afb3]
chat format: [810adb3ea370f32f, 95fbc01012122478, 7a975342dc25ee05, 8899f3a8dfc7e335, d74c69ecfab462d8,
  1eee6191aeb7a8e2, 828148109e33045b, 7a45da28e77d498a, c2642d109ce25964, 7c690b712a57c157]
chat format as served: [c6b8d69964687f5a, 5c3b206d2960221d, e1762b2ed10d2b68, 7bbad7fe95543049, ff52890411d03926,
  98eb16dbd67bf4a0, a9d3ea70896b90da, 0bed2b6046614344, d666af5b16f55204, 1a26b68891f01c13]
