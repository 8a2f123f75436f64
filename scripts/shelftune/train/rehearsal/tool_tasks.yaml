# The parts of tools as people really declare them, and of requests as people really word them.
# No tool that verification or evaluation uses may be added here: tests compare them.
#
# A subject has things to work out (`sums`), to look up (`facts`) or to do (`deeds`), and arguments.
# An argument is "names: kind; phrasings". `a|b` offers a choice, and {} is the value.
# A kind is a list under `values` here or in tools.yaml, a range such as 1-9, a range with a unit, a
# choice such as low/high, `list of KIND`, or one that tools.py generates. With no phrasings,
# a request gives the argument by its name.
subjects:
  - {of: a cylinder|a tank|a pipe, sums: [volume, surface area, capacity], takes: {radius|diameter: "1-40 cm", height|length: "2-90 cm; that is {} tall|", unit|units: "cm/m/inches; in {}", precision|decimals: "1-6; to {} decimal places"}}
  - {of: a room|a garden|a field, sums: [floor space, fence length, diagonal], takes: {length: "3-60 meters; that is {} long|", width|breadth: "2-30 meters; {} wide|", rounded|round_result: "flag; and round the result"}}
  - {of: a moving cart|a train|a cyclist, sums: [stopping distance, average speed, momentum, travel time], takes: {mass|weight: "5-900 kg; weighing {}|", speed|velocity|initial_speed: "2-80 m/s; moving at {}|starting at {}|", time|duration: "2-60 seconds; over {}|after {}|in {}", friction|drag_coefficient: fraction}}
  - {of: a falling stone|a thrown ball|a pendulum, sums: [impact energy, peak height, swing period], takes: {height|drop_height: "2-200 meters; dropped from {}|", angle|launch_angle: "10-80 degrees; at an angle of {}|", mass: "1-30 kg", gravity: number}}
  - {of: a circuit|a coil|a heater, sums: [power loss, impedance, heat output], takes: {voltage: "3-240 volts; running on {}|", current: "1-30 amperes; carrying {}|", resistance: "2-900 ohms", frequency: "20-900 Hz; at {}"}}
  - {of: a gas sample|a solution|a reaction, sums: [molarity, boiling point, expected yield], takes: {substance|compound|chemical: "chemical; of {}|for {}", temperature: "10-500 Kelvin; at {}|", pressure: "1-9 atm; under {}|", volume: "1-50 liters; in {}|", moles|amount: "1-12; with {} moles"}}
  - {of: a lens|a light beam|a telescope, sums: [magnification, refraction angle], takes: {focal_length: "10-900 mm", wavelength: "300-800 nm; at {}|", medium: "air/water/glass; in {}|through {}", distance|object_distance: "1-90 meters; from {} away|"}}
  - {of: a loan|a car lease|a credit line, sums: [monthly payment, total interest, payoff amount], takes: {principal|amount|loan_amount: "money; of ${}|for ${}|", interest_rate|rate|annual_rate: "percent; at {} interest|at a rate of {}|", years|term|period: "2-30; over {} years|for {} years", compounding|frequency: "monthly/quarterly/yearly; compounded {}|paid {}"}}
  - {of: a savings plan|a pension|a bond, sums: [final balance, real return, current worth], takes: {deposit|initial_amount|starting_balance: "money; starting with ${}|with an initial deposit of ${}", rate|growth_rate|yield_rate: "percent; growing {} a year|with a yearly return of {}", years|time_horizon: "2-40; after {} years|in {} years", adjust_for_inflation: "flag; adjusted for inflation"}}
  - {of: a firm|a company|a business, facts: [staff count, credit rating, annual revenue, chief executive], takes: {company|company_name|firm: "company; =", year|fiscal_year: "year; in {}|for {}", quarters|periods: "2-12; for the last {} quarters", exchange|market: "NYSE/NASDAQ/LSE; on the {}", detailed|full_report: "flag; in full detail"}}
  - {of: a shop|a product line, sums: [profit margin, net income, stock turnover], takes: {revenue|sales|net_sales: "money; with sales of ${}|", costs|total_cost|expenses: "money; with costs of ${}|", units|units_sold: "20-5000; selling {} units", tax_rate: percent}}
  - {of: a sample|a data set|these readings, sums: [variance, median, range, moving average], takes: {values|numbers|data: "list of 1-99; {}|[{}]|with the values {}", weights: "list of 1-9", window|window_size: "2-6", drop_outliers: "flag; leaving out outliers"}}
  - {of: two groups|an experiment|a survey, sums: [effect size, margin of error, confidence interval], takes: {group_a|first_sample: "list of 1-60; where the first group is [{}]", group_b|second_sample: "list of 1-60; where the second group is [{}]", sample_size: "20-900; with {} participants|", alpha|significance_level: "fraction; at a significance level of {}"}}
  - {of: two numbers|a pair of integers, sums: [least common multiple, harmonic mean, ratio], takes: {a|num1|first_number|number1: "2-500; {}", b|num2|second_number|number2: "2-500; and {}"}, ordered: true}
  - {of: a number|an integer, sums: [cube root, digit sum, binary form, divisors], takes: {number|n|value: "2-999; =", formatted|as_text: "flag; as formatted text"}}
  - {of: a curve|a function|a polynomial, sums: [slope, turning point, arc length], takes: {function|expression|formula: "formula; =", start|lower_limit|x_min: "0-4; from x = {}|starting at {}", end|upper_limit|x_max: "5-20; to x = {}|up to {}", method: "exact/numeric; by the {} method"}, ordered: true}
  - {of: a line|a plane, sums: [intercept, normal form], takes: {a: "1-9; where a = {}|with a={}", b: "1-20; b = {}|and b={}", c: "1-30; c = {}|and c={}"}, ordered: true}
  - {of: a dice game|a raffle|a card draw, sums: [winning chance, expected payout], takes: {trials|rounds|num_draws: "5-100; in {} rounds|over {} draws", successes|wins: "1-5; with exactly {} wins|", sides|total_outcomes: "6-52; out of {} outcomes", with_replacement: "flag; with replacement"}}
  - {of: a person|a patient|an athlete, sums: [daily calories, water needs, target heart rate], takes: {age: "18-80; aged {}|who is {} years old", weight|weight_kg: "45-120 kg; weighing {}|who weighs {}", height: "150-200 cm; who is {} tall|", gender|sex: "male/female; who is {}", activity_level: "low/moderate/high; with {} activity"}}
  - {of: a patient, facts: [lab results, allergy list, next appointment], takes: {patient_id|record_id: "code; with id {}|with the ID '{}'", test_type|panel: "blood/urine/thyroid; for the {} panel", status: "pending/finished/cancelled; with status {}", include_notes: "flag; including the doctor's notes"}}
  - {of: a medicine|a drug, facts: [side effects, usual dose, interactions], takes: {drug|drug_name|medicine: "drug; =", age|patient_age: "5-90; for a {} year old", form: "tablet/syrup/injection; as a {}"}}
  - {of: a species|an animal, facts: [habitat, life span, predators, conservation status], takes: {species|animal|common_name: "animal; =", region|location|area: "place; in {}", year: "year; in {}|as of {}", include_subspecies: "flag; including its subspecies"}}
  - {of: a herd|a colony|a town, sums: [projected growth, future size], takes: {population|current_size: "100-9000; of {} individuals|", growth_rate: "percent; growing by {} a year|", years|time_frame: "2-25; in {} years|over the next {} years", location: "place; in {}"}}
  - {of: a gene|a protein, facts: [known variants, structure, function], takes: {gene|gene_name|identifier: "gene; =", organism|species: "human/mouse/yeast; in {}", format|output_format: "json/text/fasta; in {} format", detailed: "flag; with all details"}}
  - {of: a plant|a crop, facts: [watering needs, sowing time, common pests], takes: {plant|crop|plant_name: "plant; =", soil|soil_type: "clay/sandy/loam; in {} soil", country|region: "country; in {}", months: "1-12; for the next {} months"}}
  - {of: a planet|a star, facts: [orbital period, surface gravity, brightness], takes: {body|name|object_name: "star; =", date: "date; on {}", unit: "km/miles/AU; in {}"}}
  - {of: a place|a city|a region, facts: [humidity, wind speed, rainfall, tide times, crime rate, elevation], takes: {location|city|place: "city; =", days|num_days: "2-14; for the next {} days|over the past {} days", date|start_date: "date; on {}|from {}", units: "metric/imperial; in {} units", hourly|detailed: "flag; hour by hour"}}
  - {of: a point|a site, facts: [soil type, time zone, sunrise], takes: {latitude|lat: "number; at latitude {}", longitude|lon: "number; at longitude {}|and longitude {}", radius: "1-50 km; within {}"}}
  - {of: a country|a nation, facts: [literacy rate, head of state, main exports, national anthem], takes: {country|country_name|nation: "country; =", year: "year; in {}|for the year {}", language: "language; in {}"}}
  - {of: an event|a historical event, facts: [start date, main causes, key figures, outcome], takes: {event|event_name|name: "event; =", country|location: "country; in {}", year: "year; in {}|of {}", max_results|limit: "2-10; , the top {}"}}
  - {of: a person|a historical figure|a scientist, facts: [birthplace, major works, family tree, honours], takes: {name|person|full_name: "figure; =", field|discipline: "field; in {}", include_sources|with_references: "flag; with sources"}}
  - {of: a lawsuit|a court case, facts: [verdict, hearing dates, filings], takes: {case_number|docket|case_id: "code; numbered {}|with docket {}", court|court_name: "court; in the {}|before the {}", party|defendant: "company; against {}|involving {}", year: "year; filed in {}", full_text: "flag; with the full text"}}
  - {of: a house|a flat|a property, facts: [market value, tax record, previous owners], takes: {address|street_address: "address; at {}", city|county: "city; in {}", bedrooms|rooms: "1-6; with {} bedrooms", area|size: "40-3000 square feet; of {}|", include_history: "flag; including its history"}}
  - {of: a painting|an artwork, facts: [current owner, dimensions, auction price], takes: {title|artwork: "title; =", artist|painter: "figure; by {}", museum|gallery: "venue; at the {}", year: "year; from {}"}}
  - {of: a song|an album, facts: [lyrics, chart position, tempo, track list], takes: {title|song_title|track: "title; =", artist|performer: "band; by {}", year|release_year: "year; released in {}", platform: "radio/vinyl/streaming; on {}"}}
  - {of: a film|a book|a series, facts: [reviews, cast, plot summary, age rating], takes: {title|name: "title; =", author|director: "person; by {}", language: "language; in {}", count|limit: "2-20; , at most {} of them", spoilers|allow_spoilers: "flag; with spoilers"}}
  - {of: a team|a club, facts: [league position, next fixtures, injury list, recent results], takes: {team|team_name|club: "team; =", league|competition: "league; in the {}", season|year: "year; for the {} season|in {}", games|num_matches: "2-10; for the last {} games"}}
  - {of: a player|an athlete, facts: [career record, world ranking, transfer fee], takes: {player|player_name|athlete: "person; =", sport: "sport; in {}", team: "team; of the {}", season: "year; in {}", stats|fields: "list of stat; , showing {}"}}
  - {of: a game|a board game, facts: [rules, high scores, expansions], takes: {game|game_name|title: "title; =", platform: "PC/console/mobile; on {}", level|stage: "1-40; at level {}", difficulty: "easy/normal/hard; on {} difficulty", players|num_players: "2-8; for {} players"}}
  - {of: a dish|a meal, facts: [cooking time, allergens, protein content], takes: {dish|recipe_name|food: "dish; =", servings|portions: "2-12; for {} servings|for {} people", diet|dietary_needs: "vegan/halal/gluten-free; , the {} version", exclude|without: "list of food; without {}"}}
  - {of: a product|an item, facts: [lowest price, delivery time, warranty], takes: {product|item_name|item: "thing; =", store|retailer: "company; at {}|from {}", color|colour: "colour; in {}", size: "small/medium/large; in size {}", quantity: "2-20; for {} of them"}}
  - {of: a text|a sentence, sums: [reading level, tone, word count], takes: {text|content|sentence: "phrase; =", language: "language; in {}|, which is in {}", ignore_case: "flag; ignoring case"}}
  - {of: a trip|a route|a journey, sums: [fuel cost, shortest path, driving time, toll charges], takes: {origin|start_location|from_city: "city; from {}", destination|end_location|to_city: "city; to {}", mode|transport: "car/bus/bicycle; by {}", avoid_highways|avoid_ferries: "flag; avoiding those where possible", stops: "list of city; through {}"}}
  - {deeds: [find cafes, search bakeries, locate diners], takes: {location|city|area: "city; in {}|near {}", cuisine|food_type: "cuisine; that serve {} food", min_rating|rating: "2-5; rated at least {} stars", radius|max_distance: "1-20 miles; within {}", open_now: "flag; that are open now"}}
  - {deeds: [find pharmacies, locate charging stations, search dentists, find plumbers], takes: {location|city: "city; in {}|close to {}", services|features: "list of feature; with {}|that offer {}", max_price|fee: "20-400; for under ${}|charging less than {} dollars", limit|max_results: "2-10; , just the nearest {}"}}
  - {deeds: [find concerts, list exhibitions, search workshops], takes: {city|location: "city; in {}", genre|category: "genre; for {}|about {}", month: "month; in {}", days_ahead: "2-30; in the next {} days", free_only: "flag; that are free"}}
  - {deeds: [find trails, search campsites], takes: {region|location: "place; in {}|around {}", difficulty: "easy/moderate/hard; that are {}", min_length|length: "2-30 km; of at least {}", amenities: "list of feature; with {}"}}
  - {deeds: [search papers, find news, list patents], takes: {topic|keyword|query: "subject; about {}|on {}", author: "person; by {}", year|since: "year; from {}|since {}", count|num_results: "3-25; , the top {}|, {} at most", sort_by: "date/relevance/citations; sorted by {}"}}
  - {deeds: [reserve a cabin, book a guesthouse, rent a cottage], takes: {location|city: "city; in {}", nights|duration: "2-14; for {} nights", guests|adults: "2-6; for {} adults|for {} guests", check_in|start_date: "date; from {}|starting on {}", room_type: "single/double/family; , a {} one"}}
  - {deeds: [buy tickets, reserve seats], takes: {show|event_name: "title; for '{}'|to {}", venue|theater: "venue; at the {}", quantity|num_tickets|seats: "2-8; for {} people", time|show_time: "time; at {}", date: "date; on {}"}}
  - {deeds: [hire a van, book a ferry, charter a coach], takes: {pickup|departure: "city; from {}", dropoff|arrival: "city; to {}", date: "date; on {}", passengers: "2-7; for {} passengers", travel_class: "economy/business; in {} class"}}
  - {deeds: [order groceries, restock supplies], takes: {items|products: "list of food; , namely {}|: {}", store|shop: "company; from {}", address|deliver_to: "address; to {}", express: "flag; by express delivery"}}
  - {deeds: [update a profile, register a member, create an account], takes: {user_id|member_id: "100-99999; with user id {}|for ID {}", name|full_name: "person; for {}|named {}", email: "email; with email {}|using {}", notify: "flag; and notify them"}}
  - {deeds: [query a database, count records, export rows], takes: {table|table_name: "word; in the {} table|from table '{}'", columns|fields: "list of stat; with the columns {}", limit|max_rows: "5-500; , up to {} rows", database|db_name: "word; in the database {}"}}
  - {deeds: [train a classifier, fit a regression], takes: {dataset|data_file: "file; on {}|using {}", target|label: "stat; to predict {}", depth|max_depth: "2-12", estimators|num_trees: "20-500; with {} trees", normalize: "flag; with normalized inputs"}}
  - {deeds: [draw a chart, plot a histogram], takes: {data|values: "list of 1-99; of {}|for the data [{}]", bins: "3-20; with {} bins", color: "colour; in {}", title: "title; titled '{}'"}}
  - {deeds: [resize an image, crop a photo, make a poster], takes: {file|path: "file; from {}|, namely {}", width: "100-2000 pixels; {} wide|", height: "100-2000 pixels; {} high|", keep_ratio: "flag; keeping its ratio"}}
  - {deeds: [compose a melody, generate chords, play a scale], takes: {key|root_note: "note; in the key of {}|in {}", tempo|bpm: "60-180; at {} beats per minute", bars|measures: "4-32; for {} bars", instrument: "piano/guitar/violin; on the {}"}}
  - {deeds: [mix paint, order a frame, commission a statue], takes: {color|shade: "colour; in {}", material: "bronze/oak/marble; made of {}", size: "10-90 inches; , {} in size|", quantity: "2-9; , {} of them"}}
  - {deeds: [transfer funds, pay an invoice], takes: {amount: "money; of {}|worth {}", currency: "currency; in {}", recipient|payee: "company; to {}", reference: "code; with reference {}"}}
  - {deeds: [change a measure, rescale a quantity], takes: {value|quantity|amount: "2-500; of {}", from_unit|source_unit: "measure; from {}", to_unit|target_unit: "measure; to {}|into {}"}, ordered: true}

values:
  chemical: [ethanol, sodium chloride, methane, ammonia, H2SO4, carbon dioxide, glucose, argon]
  company: [Siemens, Toyota, Nestle, Acme Corp, Blue River Ltd, Unilever, Northwind Traders, Pixar, Aldi, General Mills, Nokia]
  formula: ["x^2 + 4x", "3x^3 - x", "sin(x)", "5x + 2", "x**2 - 9", "2*x**3", "log(x)"]
  drug: [ibuprofen, metformin, vitamin D, amoxicillin, warfarin]
  animal: [snow leopard, red fox, barn owl, green turtle, gray wolf, honey bee, moose, Atlantic salmon]
  place: [Patagonia, the Alps, Lake District, Yukon, Tasmania, Kruger National Park, Bavaria, Oregon]
  gene: [TP53, insulin, CFTR, rs1801133, myoglobin, APOE]
  plant: [tomato, winter wheat, lavender, olive tree, basil, sweet corn]
  star: [Neptune, Sirius, Alpha Centauri, Titan, Vega, Mercury]
  language: [Spanish, German, Korean, Swahili, English, Portuguese]
  event: [Meiji Restoration, Siege of Vienna, Boxer Rebellion, Great Fire of London, Peace of Augsburg, Suez Crisis]
  figure: [Niels Bohr, Hypatia, Ibn Battuta, Queen Victoria, Henri Matisse, Rosalind Franklin, Simon Bolivar, Hokusai]
  field: [physics, medicine, poetry, economics, architecture]
  court: [High Court, Ohio Court of Appeals, Federal Circuit, District Court of Utah]
  address: [14 Mill Lane, 220 Harbor Road, 9 Rue Verte, 871 Oak Avenue, 35 King Street]
  title: [Silent Harbor, The Glass Orchard, Night Train, Blue in Green, A Winter's Road, Iron Meadow, The Last Lantern, Paper Moons, Catan]
  venue: [Royal Opera House, Prado, Grand Theatre, City Arena, Tate Modern]
  band: [Radiohead, Nina Simone, The Kinks, Daft Punk, Bob Marley]
  league: [Bundesliga, Serie A, NHL, World Cup, Super League]
  sport: [tennis, cricket, rugby, golf, ice hockey]
  stat: [goals, assists, age, income, price, height, score, region, minutes]
  dish: [lentil soup, pad thai, apple pie, mushroom risotto, fish tacos, banana bread]
  food: [milk, eggs, peanuts, onions, rice, butter, olive oil, garlic, brown bread]
  colour: [red, navy blue, green, black, pale yellow, white]
  cuisine: [Thai, Greek, Mexican, Lebanese, vegetarian, Korean]
  feature: [parking, wifi, wheelchair access, showers, home delivery, late hours]
  genre: [jazz, modern art, folk music, pottery, photography]
  month: [January, March, May, July, September, December]
  note: [C, G major, F#, D minor, A, E flat]
  currency: [EUR, USD, GBP, JPY, CHF]
  measure: [pints, liters, ounces, grams, yards, meters, tablespoons, acres]

verbs:
  sums: [calculate, compute, estimate, get, find, calc]
  facts: [get, fetch, find, retrieve, lookup, search]
names: ["{verb}_{wanted}", "{verb}_{wanted}", "{noun}_{verb}_{wanted}", "{verb}_{noun}_{wanted}", "{noun}_{wanted}",
        "{wanted}_{verb}", "{area}_{verb}_{wanted}", "{noun}_{area}_{wanted}"]
deed_names: ["{verb}_{wanted}", "{wanted}_{verb}", "{area}_{verb}_{wanted}", "{wanted}_{area}_{verb}"]
areas: [api, tools, db, service, info, data, analysis, finder, local, util]
descriptions:
  sums: ["Calculate the {wanted} of {of} given its {inputs}.", "Computes the {wanted} of {of}.", "Estimate the {wanted} for {of} based on {inputs}.", "This function returns the {wanted} of {of}."]
  facts: ["Retrieve the {wanted} of {of}.", "Get the {wanted} for {of} by {inputs}.", "Fetches information about the {wanted} of {of}.", "Look up the {wanted} of {of}, based on {inputs}."]
  deeds: ["{Deed} based on {inputs}.", "{Deed}.", "{Deed} that match the given criteria.", "Use this to {deed}, given {inputs}."]
requests:
  sums: ["Calculate the {wanted} of {of} {details}.", "What is the {wanted} of {of} {details}?", "Find the {wanted} for {of} {details}", "Can you work out the {wanted} of {of} {details}?",
         "I have {of} {details}. What's its {wanted}?", "For {of} {details}, estimate the {wanted}.", "How big would the {wanted} be for {of} {details}?", "Determine the {wanted} of {of} {details}."]
  facts: ["What is the {wanted} of {of} {details}?", "Get the {wanted} for {of} {details}.", "Find me the {wanted} of {of} {details}", "I'd like to know the {wanted} of {of} {details}.",
         "Tell me about the {wanted} of {of} {details}.", "Could you check the {wanted} for {of} {details}?", "What was the {wanted} of {of} {details}?", "Give me details on the {wanted} of {of} {details}."]
  deeds: ["{Deed} {details}.", "Please {deed} {details}.", "I want to {deed} {details}", "Can you {deed} {details}?", "Help me {deed} {details}.", "Where can I {deed} {details}?"]
by_name: ["with a {name} of {}", "with {name} {}", "if the {name} is {}", "given a {name} of {}", "whose {name} is {}"]
hints: ["The {name}.", "The {name} of the {noun}.", "{Name} of the {noun}", "The {name} to use.", "The {name} for which the {wanted} is needed.", "Specifies the {name}."]
text_hints: ["The name of the {name}.", "The {name}, e.g. {example}", "{Name}, such as '{example}'."]
flag_hints: ["Whether to apply {name}.", "If true, {name} is used.", "Flag for {name}."]
defaults: ["Default is {}.", "Optional.", "Defaults to {}.", "Optional, default {}.", "If not given, {} is used."]
# Arguments that a request never gives, and that a call must leave out.
unasked: {format: json/csv/text, verbose: flag, page: 1-3, timeout: 5-60, source: word, version: 1-4, detail_level: brief/full, cache: flag}
declines:
  - I have no tool for that.
  - None of my tools can do that.
  - I can't do that with the tools I have.
