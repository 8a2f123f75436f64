# The hand-written chat formats, for what cannot be derived from a base's own template. The first
# row that fits the base is used if the base has no template, or if its template renders the same.
# Stored adapters are named by the text of their format's Jinja, so any change to it retrains them.
#
#   needs     tokens that the base's tokenizer must have
#   config    values that the base's config.json must have
#   mentions  text that the base's own template must contain, if it has one
#   template  the pair of files in templates/, which read the row's other keys
#
# The English here is part of the format: the models were trained on these exact words.

harmony:
  needs: ["<|channel|>", "<|message|>", "<|return|>", "<|call|>"]
  template: harmony
  ends: ["<|return|>", "<|call|>"]
  stops: []
  skips: ["<|channel|>final<|message|>", " to=functions"]
  identity: "You are ChatGPT, a large language model trained by OpenAI.\nKnowledge cutoff: 2024-06"
  channels: "# Valid channels: analysis, commentary, final. Channel must be included for every message."
  calls: "\nCalls to these tools must go to the commentary channel: 'functions'."

# The SmolLM2 models share a template without tools, but the largest was trained to call them. Its
# model card gives this format, except for the result of a call.
smollm2:
  needs: ["<|im_start|>", "<|im_end|>"]
  config: {model_type: llama, hidden_size: 2048, num_hidden_layers: 24}
  mentions: named SmolLM
  template: chatml
  tools: smollm2
  ends: ["<|im_end|>"]
  stops: ["<|im_end|>", "<|im_start|>"]
  result: ["<|im_start|>user\n<tool_response>\n", "\n</tool_response>"]
  listing:
    - "You are an expert in composing functions. You are given a question and a set of possible
      functions. \nBased on the question, you will need to make one or more function/tool calls to
      achieve the purpose. \nIf none of the functions can be used, point it out and refuse to
      answer. \nIf the given question lacks the parameters required by the function, also point it
      out.\n\nYou have access to the following tools:\n<tools>["
    - "]</tools>\n\nThe output MUST strictly adhere to the following format, and NO other text
      MUST be included.\nThe example format is as follows. Please make sure the parameter type is
      correct. If no function call is needed, please make the tool calls an empty list
      '[]'.\n<tool_call>[\n{\"name\": \"func_name1\", \"arguments\": {\"argument1\": \"value1\",
      \"argument2\": \"value2\"}},\n... (more tool calls as required)\n]</tool_call>"

chatml:
  needs: ["<|im_start|>", "<|im_end|>"]
  template: chatml
  tools: terse
  ends: ["<|im_end|>"]
  stops: ["<|im_end|>", "<|im_start|>"]
  result: ["<|im_start|>tool\n", ""]
