# Tools with the shapes that generated ones lack: objects, lists of objects and lists of lists.
# No tool that verification or evaluation uses may be added here: tests compare them.
#
#   takes   the properties, in JSON Schema. A name that ends in ? is optional
#   asks    requests that the tool serves
#   near    requests on its subject that it cannot serve
#
# $a, $b and $c become small numbers, and $city, $person, $date and $file words from tools.yaml.
- name: linalg.matrix_determinant
  about: Compute the determinant of a square matrix.
  takes:
    matrix: {type: array, items: {type: array, items: {type: number}}, description: The rows of the matrix.}
    exact?: {type: boolean, description: Return a fraction and not a decimal. Default is false.}
  asks: ["What's the determinant of [[$a, $b], [$c, 4]]?", "A matrix has the rows ($a, 0, 1), (2, $b, 0) and (1, 1, $c). Give its exact determinant."]
  near: ["What are the eigenvalues of [[$a, 1], [0, $b]]?", "Who introduced matrices into mathematics?"]
- name: geometry.segment_midpoint
  about: Find the midpoint of the line segment between two points in the plane.
  takes:
    start: &point {type: object, description: A point., properties: {x: {type: number}, y: {type: number}}, required: [x, y]}
    end: *point
  asks: ["Find the point halfway between ($a, $b) and ($c, 12).", "Where is the middle of a segment from (-$a, 2) to ($b, -$c)?"]
  near: ["What is the angle between the vectors ($a, $b) and (1, $c)?", "How many diagonals does a polygon with 1$a sides have?"]
- name: series_partial_sum
  about: Sum the first terms of an arithmetic or geometric series.
  takes:
    first_term: {type: number, description: The first term.}
    step: {type: number, description: The common difference or ratio.}
    terms: {type: integer, description: How many terms to add.}
    kind?: {type: string, enum: [arithmetic, geometric], description: Defaults to arithmetic.}
  asks: ["Add up the first ${c}0 terms of a series that starts at $a and grows by $b each time.", "Sum 1$c terms of the geometric series with first term $a and ratio $b."]
  near: ["Is the number $a${b}1 a perfect square?", "Explain why the harmonic series diverges."]
- name: stats.chi_square_test
  about: Test observed counts against expected counts.
  takes:
    observed: {type: array, items: {type: integer}, description: The count in each category.}
    expected?: {type: array, items: {type: number}, description: "The expected counts. If omitted, all are equal."}
    alpha?: {type: number, description: Significance level. Default is 0.05.}
  asks: ["I counted 2$a red, 3$b green and 1$c blue sweets. Are the colours equally likely?", "Run a chi-square test of [4$a, 5$b] against [50, 50] at the 1% level."]
  near: ["Fit a straight line to the points (1, $a), (2, $b) and (3, $c).", "What does a p-value mean?"]
- name: mechanics.center_of_mass
  about: Locate the centre of mass of several bodies on a line.
  takes:
    bodies:
      type: array
      description: Each body's mass in kilograms and position in metres.
      items: {type: object, properties: {mass: {type: number}, position: {type: number}}}
  asks: ["A $a kg weight sits at $b m and a $c kg weight at 10 m. Where do they balance?", "Centre of mass for $a kg at 0 m, $b kg at 2 m and $c kg at 5 m, please."]
  near: ["How far does a spring of stiffness ${a}00 N/m stretch under $b kg?", "Why do astronauts feel weightless?"]
- name: chem.dilute_solution
  about: Work out the volume of stock that is needed to prepare a dilution.
  takes:
    stock_molarity: {type: number, description: Concentration of the stock in mol/L.}
    target:
      type: object
      description: The solution to prepare.
      properties: {molarity: {type: number}, volume_ml: {type: number}}
  asks: ["How much $a M stock do I need for ${b}00 mL of a 0.$c M solution?", "Prepare ${c}0 mL at 0.0$a molar from a $b molar stock."]
  near: ["What is the pH of 0.0$a M hydrochloric acid?", "Balance the equation Fe + O2 -> Fe2O3."]
- name: bio_translate_sequence
  about: Translate a DNA or RNA sequence into amino acids.
  takes:
    sequence: {type: string, description: "The bases, such as ATGGCC."}
    frame?: {type: integer, description: "The reading frame, from 1 to 3. Default is 1."}
    code?: {type: string, enum: [standard, mitochondrial, bacterial], description: The genetic code.}
  asks: ["Which protein does ATGTTTGGCAAATAG code for?", "Translate AUGCCGUACGGA in frame 2 with the mitochondrial code."]
  near: ["How many chromosomes does a horse have?", "Design a pair of primers for the gene TP53."]
- name: astronomy.next_eclipse
  about: Find the next eclipse that is visible from a place.
  takes:
    place: {type: string, description: A city or a region.}
    type: {type: string, enum: [solar, lunar], description: The kind of eclipse.}
    after?: {type: string, description: "The earliest date, as YYYY-MM-DD."}
  asks: ["When can I next see an eclipse of the sun in $city?", "First lunar eclipse over $city after $date?"]
  near: ["How far away is the Andromeda galaxy?", "Which telescope should I buy for under ${a}00 dollars?"]
- name: portfolio.rebalance
  about: List the trades that bring a portfolio to its target weights.
  takes:
    holdings:
      type: array
      description: What is held now.
      items: {type: object, properties: {asset: {type: string}, value: {type: number}, target_percent: {type: number}}}
    allow_selling?: {type: boolean, description: Default is true.}
  asks: ["I hold ${a}000 in stocks and ${b}000 in bonds. Get me to 60/40.", "Rebalance ${c}500 of gold and ${a}200 of cash to equal halves without selling."]
  near: ["What did gold close at on $date?", "Should I pay off my mortgage early?"]
- name: crm.contacts.update
  about: Change fields of a stored contact.
  takes:
    contact_id: {type: integer, description: The contact's id.}
    changes:
      type: object
      description: Only the fields to change.
      properties: {name: {type: string}, city: {type: string}, newsletter: {type: boolean}}
  asks: ["Contact $a$b$c has moved to $city.", "Rename contact $c$a to $person and take them off the newsletter."]
  near: ["Delete contact $a$b.", "How many of our customers live in $city?"]
- name: records_filter
  about: Return the rows of a table that meet all conditions.
  takes:
    table: {type: string, description: The table's name.}
    conditions:
      type: array
      items: {type: object, properties: {column: {type: string}, operator: {type: string, enum: ["<", "=", ">"]}, value: {type: string}}}
    limit?: {type: integer, description: The most rows to return.}
  asks: ["Show the orders whose total is above ${a}00 and whose city is $city.", "Give me $b rows from staff where age is under 3$c."]
  near: ["Add a column called phone to the staff table.", "What is the difference between an inner and an outer join?"]
- name: calendar.create_series
  about: Create an event that repeats.
  takes:
    title: {type: string}
    first_date: {type: string, description: As YYYY-MM-DD.}
    repeat: {type: object, properties: {every: {type: string, enum: [day, week, month]}, times: {type: integer}}, required: [every]}
    guests?: {type: array, items: {type: string}, description: Who to invite.}
  asks: ["Put choir practice in my calendar weekly from $date, $a times.", "Set up a monthly review with $person, starting $date."]
  near: ["Am I free on $date?", "Cancel my lunch with $person."]
- name: history_ruler_lookup
  about: Find who ruled a state in a given year.
  takes:
    state: {type: string, description: "A kingdom, empire or country."}
    year: {type: integer, description: Negative for years BC.}
    with_dynasty?: {type: boolean, description: Whether to name the ruling house. Default is false.}
  asks: ["Who was on the throne of Portugal in 1$a$b$c?", "Name the ruler of Egypt in $a${b}0 BC, and the dynasty."]
  near: ["What caused the fall of the Ming dynasty?", "What did a loaf cost in London in 18$a$b?"]
- name: media.transcode
  about: Convert an audio or video file to another format.
  takes:
    path: {type: string, description: The file to convert.}
    format: {type: string, enum: [mp3, ogg, mp4, webm]}
    clip?: {type: object, description: "The part to keep, in seconds.", properties: {start: {type: integer}, stop: {type: integer}}}
  asks: ["Turn talk_$a.wav into an mp3.", "Save seconds $a to ${b}0 of holiday.mov as webm."]
  near: ["Print $file on both sides.", "Which is better for podcasts, mono or stereo?"]
- name: graph.cheapest_path
  about: Find the cheapest path between two nodes of a weighted graph.
  takes:
    edges: {type: array, items: {type: array}, description: "Each edge as [from, to, cost]."}
    source: {type: string}
    target: {type: string}
  asks: ["A to B costs $a, B to C costs $b and A to C costs 1$c. What is the cheapest way from A to C?", "With the edges P-Q $a, Q-R $b, R-S $c and P-S 20, route P to S."]
  near: ["Draw a bar graph of $a, $b and $c.", "How many colours does it take to colour any map?"]
- name: ecology.diversity_index
  about: Calculate a diversity index from the counts of species in a plot.
  takes:
    counts: {type: object, description: "The number of individuals of each species, by its name."}
    index?: {type: string, enum: [shannon, simpson], description: Default is shannon.}
  asks: ["My plot has 1$a oaks, $b birches and 2$c pines. How diverse is it?", "Simpson's index for ${a}0 perch and $b$c pike?"]
  near: ["How long does an oak live?", "Predict the deer population in $a years if it grows by $b% a year."]
