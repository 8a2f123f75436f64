# Words that say little of what a sentence is about.
common: >-
  a about above after again all also am an and any are as at be because been before being below
  between both but by can could did do does doing during each either every for from further had
  has have having he her here hers him his how i if in into is it its itself just many may me might
  more most much must my neither no nor not now of off on once one only or other our out over own
  s same shall she should so some such t than that the their them then there these they this those
  through to too under until up upon us very was we were what when where which while who whom whose
  why will with within without would you your chapter section part however thus therefore
numbers: >-
  zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
  seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand
  million billion
negations: no not never cannot neither nor without none t forbids forbidden prohibits prohibited
# A sentence that starts with one of these refers back to the one before it.
pointers: he she it they his her its their this these that those such there
# A question that holds one of these makes no sense away from the page.
page_talk: >-
  \b(th(e|is) (author|writer|passage|text|sentence|paragraph|excerpt|chapter|section|article|topic|source|figure|table|example|following|above)|this (book|code|function)|mentioned|according to the)\b
# Nothing reads this pattern, but it is part of the name of every stored adapter.
definitions: \b(is|are) (a|an|the|called|named|known|defined)\b|\b(means|measures|refers to|consists of|gives)\b
# Frames for cues: questions made of a fact's own words.
cues: ["What about {}?", "Tell me about {}.", "{}?", "Which {}?", "What is the {}?", "Who {}?",
       "How does {} work?", "Explain the {}.", "When is {}?", "Where is the {}?", "Why {}?"]
split_cues:
  ["What is the {} of {}?", "How many {} does {} have?", "When did {} get {}?", "Who is {} at {}?",
   "Which {} is used for {}?", "How much {} can {}?", "Where does {} keep its {}?",
   "If I {}, what {} do I need?", "How long is {} for {}?", "What kind of {} has {}?",
   "In what {} was the {}?", "What does {} do with {}?", "Name the {} that {}.",
   "On which {} will {} go?", "What is {} called in {}?", "Do you know how {} and {}?",
   "At {}, who makes the {}?", "I want to know the {} for a {}.", "Is there a {} about {}?"]
name_cues: ["What is {}?", "Who is {}?", "What does {} do?", "What is meant by {}?",
            "What is {} known for?", "What do you know about {}?", "Describe {}."]
