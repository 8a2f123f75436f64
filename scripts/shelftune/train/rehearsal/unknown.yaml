# Questions about invented names, which no book answers.
syllables: [ba, cor, del, fen, gri, hol, jas, kel, lum, mir, nov, ost, pra, quin, rud, sef, tav, ulm, vor, zan]
things: [Company, Institute, Treaty, Valley, Method, Fund, Society, Index, Expedition, Theorem]
questions:
  - Who founded the {name} {thing}?
  - In what year did the {name} {thing} begin?
  - How many members does the {name} {thing} have?
  - Where is the {name} {thing}?
  - What is the {name} {thing}?
  - Tell me about the {name} {thing}.
  - When was {other} {name} born?
  - What did {other} {name} discover?
  - Who is {other} {name}?
answers:
  - I don't know. My books do not cover that.
  - I don't know. That is not in what I have studied.
