# For the reading rows of a capable model. The books are made up, so that renaming a real one
# trains nothing again, and so that the model learns to read a book's name and not to recall it.
authors:
  [Ada Merriman, Tomas Okafor, H. L. Prewitt, Ines Valdano, Ruth Calloway, Jun Takeda, Piet Hoekstra,
   Leila Haddad, C. R. Whitlock, Marta Lindqvist, Dev Raman, Owen Tierney]
titles:
  [Collected Papers, A Short Course, Lecture Notes, The Handbook, First Principles, Field Notes,
   An Introduction, Selected Essays, A Reader's Guide, Studies and Sketches]
declines:
  - The passages do not say.
  - These passages do not answer that.
  - The books do not say, at least not in these passages.
  - I cannot find that in these passages.
partly: The passages do not answer the second question.
