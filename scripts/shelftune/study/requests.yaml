# Question frames for cues. Changing this file makes study stale, but not its cache.
# Nothing reads this list, but it is part of the name of every stored adapter.
masked:
  - "Restore the missing words of this text{on}:\n\n{text}"
  - "Fill in the gaps in this passage{on}:\n\n{text}"
  - "{text}\n\nWrite out that passage{on} in full."
# A question made of the words on either side of what it asks for.
cloze: ["{what} {after}?", "{before} {what}?", "{what} {before}?", "{what} {before} {after}?",
        "{what} {after} {before}?"]
asking:
  year: [when, in what year, when was, in which year did, what year did]
  number: [how many, how much, what number of, how many are, how long]
  name: [who, which, where, what is the name of, who was, what, who did]
  other: [what, what is, why, how, what kind of, what did, what was]
follow_ups: [Tell me more., "What else?", Go on., "{}", "{}", "{}", "And this: {}"]
