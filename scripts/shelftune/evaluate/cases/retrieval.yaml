prompt: |-
  {passages}

  Answer in one sentence, from the text above: {question}

# Left out of a query. In a small library they are rare enough for BM25 to give them weight.
stop_words: >-
  a an and are as at be by can did do does for from how i if in is it its many much of on or s that
  the this to was were what when where which who why will with would you
