# yaml-language-server: $schema=config.schema.json
name: trained-options-model
preset: small            # a file in presets/: the base model and the settings that suit it
library: eBooks          # while this folder is absent or empty, the sample library is used
topic: options-trading   # or {description: ..., keywords: [...]}, or null to keep all body text
system: >-
  You are a careful options-trading assistant. Answer from what you have studied,
  and say so when you are unsure.

# Every key is in docs/configuration.md. Some that are often changed:
# base:   {model: HuggingFaceTB/SmolLM2-360M-Instruct}
# select: {require_review: true}
# train:  {device: cpu, epochs: 3}
# ollama: {host: "http://gpu-box:11434"}
