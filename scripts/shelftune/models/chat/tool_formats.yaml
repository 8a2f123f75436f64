# How tools are listed and called where a base's own template does not say. The first row whose
# `mentions` is in the template is used, and only for what the template lacks.
#
#   listing  the text before, between and after the tools, at the end of the system message
#   calls    the text before, between and after the calls, each of which is a JSON object
#   result   the text around a result, in a user's turn
#
# The English is part of the format: models were trained on these exact words.

# Phi-4-mini, as its model card has it.
- mentions: "<|/tool|>"
  gap: ""
  listing: ["<|tool|>[", ", ", "]<|/tool|>"]
  calls: ["<|tool_call|>[", ", ", "]<|/tool_call|>"]

# Granite 3, as its default system prompt asks.
- mentions: "<|tool_call|> followed by a JSON list"
  calls: ["<|tool_call|>[", ", ", "]"]

# Hermes' format, which Qwen and SmolLM3 took up. It also fills in what a row above leaves out.
- mentions: ""
  gap: "\n\n"
  listing:
    - "# Tools\n\nYou may call one or more functions to assist with the user query.\n\nYou are
      provided with function signatures within <tools></tools> XML tags:\n<tools>\n"
    - "\n"
    - "\n</tools>\n\nFor each function call, return a json object with function name and arguments
      within <tool_call></tool_call> XML tags:\n<tool_call>\n{\"name\": <function-name>,
      \"arguments\": <args-json-object>}\n</tool_call>"
  calls: ["<tool_call>\n", "\n</tool_call>\n<tool_call>\n", "\n</tool_call>"]
  result: ["<tool_response>\n", "\n</tool_response>"]
