# What a model says when the excerpts that it is shown lack the answer.
declines:
  - The books do not say.
  - The books do not say, at least not in these excerpts.
# A question is made from a sentence by asking for one of its parts, by the kind of that part.
asking:
  year: [when, what year, which year]
  number: [how many, how much, what number]
  name: [who, what, which one, where]
  other: [what, which thing, what kind]
frames:
  - "{before} {what} {after}?"
  - "{what} {after} {before}?"
  - "{what} is it that {before} {after}?"
  - "{what} did {before} {after}?"
  - "{what} was {before} {after}?"
