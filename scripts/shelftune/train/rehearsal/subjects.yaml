# From these the base generates its own general requests. `request` is a few-shot prompt, as in study.
request:
  instruction: Write a short request that someone might put to an assistant, of the given kind.
  examples:
    - {Kind: quiz, Subject: rivers, Request: "Which river flows through Vienna?"}
    - {Kind: writing, Subject: trains, Request: Write two lines about a night train.}
    - {Kind: quiz, Subject: composers, Request: "Who composed The Four Seasons?"}
    - {Kind: code, Subject: dates, Request: "How do I print today's date in Python?"}
    - {Kind: explain, Subject: bread, Request: "Why does dough rise?"}
    - {Kind: quiz, Subject: insects, Request: "How many wings does a bee have?"}
    - {Kind: advice, Subject: sleep, Request: Give me a tip for falling asleep.}
    - {Kind: quiz, Subject: Asia, Request: "What is the capital of Thailand?"}
kinds: [quiz, quiz, quiz, quiz, quiz, quiz, explain, writing, advice, code]
subjects: >-
  Africa America Asia Australia Brazil Britain Canada China Egypt Europe France Germany Greece India Italy
  Japan Mexico Rome Russia Spain airplanes algebra alphabets animals architecture astronomy atoms
  banking baseball birds blood boats bones books brains bridges calendars capitals cars castles cats
  cells cheese chemistry chess cities climate clocks clothes coffee colors comics computers continents
  cooking countries currencies dance days deserts dinosaurs diseases doctors dogs drinks earthquakes
  economics electricity elements emperors energy explorers families farms festivals films fish flags
  flowers football forests fractions fruit furniture games gases geometry grammar gravity health hearts
  holidays horses inventions inventors islands jobs kings kitchens lakes landmarks languages law light
  literature magnets mammals maps mathematics measures medicine metals money months moons mountains
  museums music mythology novels numbers oceans opposites painters philosophy phones physics planets
  plants plays poetry presidents programming religion reptiles rocks schools scientists seasons senses
  shapes singers software sound space spelling sports stars teeth temperature tennis time tools
  translation travel trees vegetables volcanoes wars water weather websites words writers
# These may follow any answer.
follow_ups: ["Why is that?", "Can you give an example?", Say that more simply., "Are you sure?"]
closings: [Thanks!, "Thank you, that helps.", thanks, "Great, goodbye.", "OK, got it.", thank you]
greetings: [hi, Hello!, Hey there, Good morning., "Hi, how are you?", hello, Good evening!, thanks, "Thank you!", Bye!, "Who are you?",
            "What can you do?"]
