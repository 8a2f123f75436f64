# Plain English on everyday subjects, written for this test, so that no model has seen it. Each token
# costs one request to each model. Keep it ASCII: Ollama cannot name a token that is half a character.
- >-
  When the rain finally stopped, the children put on their boots and ran down to the river to see how
  high the water had risen. Their mother watched from the kitchen window and called them back for dinner.
- >-
  The heart pumps blood through the body, carrying oxygen from the lungs to the muscles and other
  organs. During exercise it beats faster, because working muscles need more energy than they do at rest.
- >-
  Before the invention of the printing press, books were copied by hand, and few people could afford
  to own one. As they became cheaper, more people learned to read, and new ideas spread more quickly.
