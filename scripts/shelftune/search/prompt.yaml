# How a model is shown what was looked up. Training's reading rows use the same words.
excerpt: "{number}. {text}"
prompt: |-
  Answer from these excerpts, or say that they do not tell.

  {excerpts}

  {question}
