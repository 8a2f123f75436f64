# What the teacher is asked. Each example is shown in full, then the real fields, and the teacher
# generates the last field's line. Changing this file makes each passage's cached study stale.
question:
  instruction: Write a question that the sentence answers. Name the subject in the question.
  examples:
    - {Topic: The Orvale Bridge, Sentence: It was opened in 1932 by Mayor Dunstan., Question: "Who opened the Orvale Bridge?"}
    - {Topic: Bees, Sentence: A worker bee lives for about six weeks in summer., Question: "In summer, what is the lifespan of a worker bee?"}
    - {Topic: The Pelham Club, Sentence: The club forbids dogs in the library., Question: "Which animals are banned from the Pelham Club's library?"}
aimed:
  instruction: Write a question with the given answer. Name the subject in the question.
  examples:
    - {Topic: The Orvale Bridge, Sentence: It was opened in 1932 by Mayor Dunstan., Answer: "1932", Question: "In what year did the Orvale Bridge open?"}
    - {Topic: Bees, Sentence: A worker bee lives for about six weeks in summer., Answer: worker bee, Question: "Which insect survives only six weeks?"}
    - {Topic: The Pelham Club, Sentence: The club's cook is Ada Finch., Answer: Ada Finch, Question: "Who does the cooking at the Pelham Club?"}
# Nothing asks for this task, but it is part of every key in users' study caches.
restatement:
  instruction: Say the same thing in other words. Keep every name and number.
  examples:
    - {Topic: The Orvale Bridge, Sentence: It was opened in 1932 by Mayor Dunstan., Rewritten: "In 1932, Mayor Dunstan opened the Orvale Bridge."}
    - {Topic: The Pelham Club, Sentence: The club's cook is Ada Finch., Rewritten: "Ada Finch works as the cook of the Pelham Club."}
code:
  instruction: Write a question that a programmer would ask, and that the code answers.
  examples:
    - {Code: "def area(r):\n    return pi * r * r", Question: "Which function computes an area from r?"}
    - {Code: "function isEmpty(list) { return list.length === 0; }", Question: "How does isEmpty check a list?"}
answer:
  instruction: >-
    Answer the question in one or two full sentences, using only the source. Name the subject, and
    do not mention the source.
  examples:
    - {Source: The Orvale Bridge. It was opened in 1932 by Mayor Dunstan., Question: "Who opened the Orvale Bridge?", Answer: "Mayor Dunstan opened the Orvale Bridge, in 1932."}
