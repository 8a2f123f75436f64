prompt: |-
  {passages}

  Answer in one sentence, from the text above: {question}
