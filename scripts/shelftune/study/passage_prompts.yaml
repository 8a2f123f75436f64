# Nothing asks for this task, but it is part of every key in users' caches of extractive study.
exchanges:
  instruction: >-
    Write questions on the passage, each with an answer in full sentences that explains. Cover every
    fact, from the first to the last. Ask what, who, when, why and how, compare, and work an example
    where the passage gives a rule. Name the subject in each question, and never mention the passage.
  examples:
    - Topic: The Orvale Bridge
      Passage: >-
        The bridge was opened in 1932 by Mayor Dunstan. Its deck is of steel, because floods had twice
        carried off the wooden one. At 410 metres it is longer than the Lenn viaduct. Lorries pay a
        toll of 3 crowns for each axle, and cars pay nothing.
      Questions: |-
        Q: Who opened the Orvale Bridge? A: Mayor Dunstan opened the Orvale Bridge, in 1932.
        Q: Why is the deck of the Orvale Bridge made of steel? A: It is of steel because floods had twice carried off the bridge's wooden deck.
        Q: Which is longer, the Orvale Bridge or the Lenn viaduct? A: The Orvale Bridge, at 410 metres, is longer than the Lenn viaduct.
        Q: How is the toll for lorries on the Orvale Bridge reckoned? A: Lorries pay 3 crowns for each axle to cross the Orvale Bridge.
        Follow-up: And what do cars pay? A: Cars pay nothing on the Orvale Bridge.
        Example: What does a lorry with 4 axles pay on the Orvale Bridge? A: The toll is 3 crowns for each axle, so 4 axles cost 12 crowns.
    - Topic: "Beekeeping: The hive in winter"
      Passage: >-
        In autumn the workers drive out the drones, which gather no food. The colony then forms a ball
        called the winter cluster, and keeps its centre near 20 degrees by shivering.
      Questions: |-
        Q: What happens to the drones of a hive in autumn? A: The workers drive out the drones in autumn, since drones gather no food.
        Q: What is the name of the ball that a bee colony forms in the cold? A: The ball that the colony forms is called the winter cluster.
        Follow-up: How does it stay warm? A: The bees shiver, which keeps the centre of the winter cluster near 20 degrees.
