# What a teacher that writes its own answers is asked, after the topic and the passage.
# A reply is cached by its whole prompt, so an edit here costs only the task that it touches.
#
# method       its row of METHODS in config/study.py, and `part` is its part of that method's share
# on           what it is asked about: each `fact`, each `sentence`, the `passage`, or source `code`
# kind         the kind of row that it gives
# tokens       a long reply's rows take this many, and this many more for each token of that text
# angles       these take turns as {0}, so that later samples differ. The fact is {2}, and
#              {1} says which language to write in
aimed:
  method: questions
  part: 0.8
  "on": fact
  kind: question
  tokens: [170, 2]
  instruction: |-
    Look at this part of the passage:
    {2}

    Ask 4 questions that it answers. {0} The reader will not have the passage, so every question has to say in full who or what it is about, and must not speak of the passage. Give each answer as one complete sentence. {1} Reply with nothing but pairs of lines like these:

    Q: the question
    A: the answer
  angles:
    - Each should be after a different detail, such as a name, a term, a figure, a date, a place or a reason.
    - Each should be after a different detail. Begin with the last detail, and use other words than the passage does.
    - Each should give some of its details and ask for another one, as a quiz does.
    - Each should be after a different detail, in the everyday words of a curious beginner.
overview:
  method: questions
  part: 0.2
  "on": passage
  kind: question
  tokens: [120, 1.5]
  instruction: |-
    {0} The reader will not have the passage, so every question has to say in full who or what it is about, and must not speak of the passage. Give each answer as one complete sentence. {1} Reply with nothing but pairs of lines like these:

    Q: the question
    A: the answer
  angles:
    - Go through the passage from start to end, and ask a question on each of its facts.
    - Ask the questions on the passage that join two of its facts, or that ask why or how, and that it answers.
restatement:
  method: restatements
  "on": sentence
  kind: restatement
  tokens: [50, 4.4]
  instruction: |-
    Look at this part of the passage:
    {2}

    Restate it 4 times. {0} Every version has to say in full who or what it is about, with no pronoun in its place, and leave the names and figures as they are. {1} Reply with nothing but a numbered list.
  angles:
    - Reorder it each time, so that a different detail comes last.
    - Choose other words each time, and open with a different detail.
facts:
  method: facts
  "on": passage
  kind: facts
  tokens: [30, 1.4]
  instruction: >-
    {0} The reader will not have the passage, so every sentence has to say in full who or what it is
    about, with no pronoun in its place. {1} Reply
    with nothing but a numbered list.
  angles:
    - Break the passage down into all of its facts, one short sentence for each.
    - State each fact of the passage in one short sentence, in new words, from the last fact to the first.
rewrite:
  method: rewrites
  "on": passage
  kind: rewrite
  tokens: [40, 1.3]
  instruction: >-
    {0} Leave out no fact, name or figure, and add none. Do not speak of the passage. {1} Reply with nothing but your text.
  angles:
    - Turn the passage into an article for a reference book, in fresh wording.
    - Teach a beginner what the passage says, in short and easy sentences.
    - Tell what the passage says backwards, starting from its last fact and ending with its first.
    - Make revision notes from the passage, as lines that give a key term, a colon, and a full sentence on it.
code_questions:
  method: questions
  "on": code
  kind: question
  tokens: [240, 0.2]
  instruction: |-
    Ask 4 questions that a programmer might have, and that this code answers. {0} The reader will not have the code, so every question has to give the name of the function, class or file that it is about. Give each answer in complete sentences. Reply with nothing but pairs of lines like these:

    Q: the question
    A: the answer
  angles:
    - Ask what it is for, what it takes and what it gives back.
    - Ask how it works, step by step.
    - Ask about its conditions, constants and errors.
code_summary:
  method: rewrites
  "on": code
  kind: rewrite
  tokens: [120, 0.5]
  instruction: >-
    {0} Call everything by the name that it has in the code, and claim nothing that the code does
    not show. Reply with nothing but one paragraph.
  angles:
    - Describe this code as its reference manual would.
    - Tell a new colleague what this code does, step by step.
