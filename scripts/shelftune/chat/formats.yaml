# The chat formats that are written by hand. The first whose conditions hold is used for a base
# with no template, and for one whose own template renders the same. A new family needs no row:
# its format is derived from its template. An edit here makes stored adapters stale.
#
#   needs    tokens that the base's tokenizer must have whole
#   types    model types, of which the base must be one
#   config   values that the base's config.json must have
#   mentions text that the base's own template must hold, if it has one
#   turns    the frame in templates/, and `tools` the file there that lists and calls tools
#   ends     tokens that end an answer; the first ends a plain one
#   skips    openings with which a model that thinks answers at once; the first is for plain text
#   marks    what stands around each kind of message. `first` opens the user's turn after the
#            system message, where that differs. `lead` starts what the assistant says, and
#            `gap` parts a call from what is before it.
#
# The English in a mark is part of the format: the model's makers trained it on those very words.

harmony:
  needs: ["<|channel|>", "<|message|>", "<|return|>", "<|call|>"]
  turns: harmony
  ends: ["<|return|>", "<|call|>"]
  stops: []
  skips: ["<|channel|>final<|message|>", " to=functions"]
  marks:
    identity: "You are ChatGPT, a large language model trained by OpenAI.\nKnowledge cutoff: 2024-06"
    channels: "# Valid channels: analysis, commentary, final. Channel must be included for every message."
    calls: "\nCalls to these tools must go to the commentary channel: 'functions'."

llama3:
  needs: ["<|start_header_id|>", "<|eot_id|>"]
  tools: llama3
  ends: ["<|eot_id|>"]
  stops: ["<|eot_id|>", "<|eom_id|>", "<|start_header_id|>"]
  marks:
    system: ["<|start_header_id|>system<|end_header_id|>\n\n", "<|eot_id|>"]
    user: ["<|start_header_id|>user<|end_header_id|>\n\n", "<|eot_id|>"]
    assistant: ["<|start_header_id|>assistant<|end_header_id|>\n\n", "<|eot_id|>"]
    tool: ["<|start_header_id|>ipython<|end_header_id|>\n\n", "<|eot_id|>"]
    listing:
      - "Environment: ipython\n\nYou have access to the following functions. To call a function,
        please respond with JSON for a function call.Respond in the format {\"name\": function name,
        \"parameters\": dictionary of argument name and its value}.Do not use variables.\n\n"

qwen3:
  needs: ["<|im_start|>", "<|im_end|>", "<think>"]
  types: [qwen3]
  mentions: enable_thinking
  tools: qwen
  ends: ["<|im_end|>"]
  stops: ["<|im_end|>", "<|im_start|>"]
  skips: ["<think>\n\n</think>\n\n"]
  marks: &qwen
    system: ["<|im_start|>system\n", "<|im_end|>\n"]
    user: ["<|im_start|>user\n", "<|im_end|>\n"]
    assistant: ["<|im_start|>assistant\n", "<|im_end|>\n"]
    tool: ["<|im_start|>user\n<tool_response>\n", "\n</tool_response><|im_end|>\n"]
    gap: "\n"
    listing:
      - "# Tools\n\nYou may call one or more functions to assist with the user query.\n\nYou are
        provided with function signatures within <tools></tools> XML tags:\n<tools>"
      - "\n</tools>\n\nFor each function call, return a json object with function name and arguments
        within <tool_call></tool_call> XML tags:\n<tool_call>\n{\"name\": <function-name>,
        \"arguments\": <args-json-object>}\n</tool_call>"

qwen:
  needs: ["<|im_start|>", "<|im_end|>"]
  types: [qwen2, qwen3]
  tools: qwen
  ends: ["<|im_end|>"]
  stops: ["<|im_end|>", "<|im_start|>"]
  marks: *qwen

# Of the SmolLM2 models, which share one template, only the largest was trained to call tools. Its
# model card gives the format, which has no place for a result.
smollm2:
  needs: ["<|im_start|>", "<|im_end|>"]
  types: [llama]
  config: {hidden_size: 2048, num_hidden_layers: 24}
  mentions: named SmolLM
  tools: smollm2
  ends: ["<|im_end|>"]
  stops: ["<|im_end|>", "<|im_start|>"]
  marks:
    system: ["<|im_start|>system\n", "<|im_end|>\n"]
    user: ["<|im_start|>user\n", "<|im_end|>\n"]
    assistant: ["<|im_start|>assistant\n", "<|im_end|>\n"]
    tool: ["<|im_start|>user\n<tool_response>\n", "\n</tool_response><|im_end|>\n"]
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
  ends: ["<|im_end|>"]
  stops: ["<|im_end|>", "<|im_start|>"]
  marks:
    system: ["<|im_start|>system\n", "<|im_end|>\n"]
    user: ["<|im_start|>user\n", "<|im_end|>\n"]
    assistant: ["<|im_start|>assistant\n", "<|im_end|>\n"]
    tool: ["<|im_start|>tool\n", "<|im_end|>\n"]

# Its published template has line breaks after the tokens, which its tokenizer then drops.
phi3:
  needs: ["<|user|>", "<|assistant|>", "<|end|>"]
  ends: ["<|end|>"]
  stops: ["<|end|>", "<|user|>"]
  marks:
    system: ["<|system|>", "<|end|>"]
    user: ["<|user|>", "<|end|>"]
    assistant: ["<|assistant|>", "<|end|>"]
    tool: ["<|user|>Result: ", "<|end|>"]

mistral:
  needs: ["[INST]", "[TOOL_CALLS]", "</s>"]
  tools: mistral
  ends: ["</s>"]
  stops: ["</s>", "[INST]"]
  marks:
    system: ["", ""]
    first: ""
    user: ["[INST]", "[/INST]"]
    assistant: ["", "</s>"]
    tool: ['[TOOL_RESULTS]{"content": ', "}[/TOOL_RESULTS]"]

zephyr:
  needs: ["</s>"]
  types: [llama, mistral]
  mentions: "<|user|>"
  ends: ["</s>"]
  stops: ["</s>", "<|user|>"]
  marks:
    system: ["<|system|>\n", "</s>\n"]
    user: ["<|user|>\n", "</s>\n"]
    assistant: ["<|assistant|>\n", "</s>\n"]
    tool: ["<|user|>\nResult: ", "</s>\n"]

mistral-without-tools:
  needs: ["</s>"]
  types: [mistral]
  ends: ["</s>"]
  stops: ["</s>", "[INST]"]
  marks: &inst
    system: ["[INST] ", "\n\n"]
    first: ""
    user: ["[INST] ", " [/INST]"]
    lead: " "
    assistant: ["", "</s>"]
    tool: ["[INST] Result: ", " [/INST]"]

llama2:
  needs: ["</s>"]
  ends: ["</s>"]
  stops: ["</s>", "[INST]"]
  marks:
    <<: *inst
    system: ["[INST] <<SYS>>\n", "\n<</SYS>>\n\n"]
