# The parts from which tool-use rehearsal is generated. No tool that verification or evaluation
# uses may be added here: tests compare them.

# Text values by kind. The kinds integer, number, boolean, switch, date, time and code are generated.
values:
  city: [Oslo, Lima, Cairo, New Delhi, Perth, Quito, Hanoi, San Diego, Lagos, Porto, Busan, Leeds,
         Cape Town, Zurich, Austin, Riga, Naples, Osaka, Buenos Aires, Calgary, Accra, Krakow]
  person: [Ana, Tom Reed, Priya, Chen Wei, Omar, Lucy Park, Ivan, Dr. Okafor, Mei, Jonas Berg, Farah,
           Diego, Nora Quinn, Kofi, Elena Rossi, Sam]
  thing: [desk lamp, green tea, running shoes, notebook, rice, bicycle pump, candles, olive oil,
          wool socks, headphones, garden hose, apples, blue paint, umbrella, light bulbs]
  phrase: [see you soon, the train is late, good luck today, call me back, lunch is ready,
           back in five minutes, thanks for the help, the door is open, meeting moved, well done]
  subject: [coral reefs, Roman roads, jazz history, solar panels, bird migration, chess openings,
            bond yields, volcanoes, sourdough, deep learning, tide tables, medieval castles]
  word: [amber, falcon, delta, maple, orbit, cobalt, harbor, quartz, willow, ember, tundra, nova,
         pixel, saffron, atlas, juniper, granite, velvet, comet, lotus]
  ticker: [MSFT, KO, TSLA, XOM, NVDA, IBM, QQQ, BA, DIS, GLD, ORCL, V]
  room: [kitchen, garage, living room, attic, office, hallway, basement]
  file: [notes.txt, report.pdf, data/sales.csv, main.py, photo_12.jpg, todo.md, logs/app.log,
         x.json, old.txt, Plan_B.xlsx, index.html, song.mp3, backup.zip, src/util.c]
  email: [ana@example.com, tom.reed@example.org, help@example.com, kim@example.com,
          j.ortiz@example.org, desk@example.net, lee99@example.com]
  task: [water the plants, pay the rent, call the dentist, renew my passport, buy stamps, feed the cat]
  country: [Chile, Norway, Vietnam, Kenya, New Zealand, Poland, Morocco, South Korea]
  team: [Red Foxes, Harbor United, North Stars, Valley Rovers, City Hawks]

# Descriptions of an argument, by kind. {} is its name.
hints:
  any: ["The {}", "{}", "{} to use"]
  city: [City name, "A city, such as Bern"]
  person: [Full name, Who it is for]
  ticker: [Stock symbol, "Ticker, such as GE"]
  date: [As YYYY-MM-DD, ISO date]
  number: ["{} as a number", "The {}, in any unit"]
  integer: [How many, A whole number]
  switch: [True to turn it on, Whether it is on]
  code: [Its identifier]

# Everyday tools. "a|b" offers spellings; {0}, {1} stand for the arguments. A list as an argument's
# kind is an enum, and "list of KIND" an array.
everyday:
  - {name: get_forecast|forecast|weather_report, about: Get the forecast for a place,
     takes: {place|town|location: city}, asks: ["What's the forecast for {0}?", "Will it rain in {0}?", "How warm is it in {0} today?"]}
  - {name: send_text|text_contact|sendSms, about: Send a text message,
     takes: {to|contact|recipient: person, body|text|message: phrase}, asks: ['Text {0} "{1}".', "Tell {0} that {1}", "Send '{1}' to {0}."]}
  - {name: add_to_cart|buy_item|order_goods, about: Order an item,
     takes: {item|product: thing, count|units: integer}, asks: ["Order {1} {0}.", "Put {0} in my cart, {1} of them.", "I need {1} {0}, please."]}
  - {name: web_search|search|find_articles, about: Search the web,
     takes: {query|q|terms: subject}, asks: ["Search for {0}.", "Find me something on {0}", "Look up {0} online."]}
  - {name: latest_quote|ticker_quote|get_quote, about: Get the latest quote for a share,
     takes: {ticker|symbol: ticker}, asks: ["Where is {0} trading?", "Quote {0}.", "How much is a share of {0} now?"]}
  - {name: find_trains|plan_route|search_trips, about: Find a route between two places,
     takes: {origin|start|source: city, destination|end|target: city}, asks: ["How do I get from {0} to {1}?", "Find a trip to {1} from {0}.", "I'm in {0} and need to reach {1}."]}
  - {name: set_heating|thermostat|setTemperature, about: Set a room's temperature,
     takes: {room|zone: room, degrees|target: integer}, asks: ["Set the {0} to {1} degrees.", "Make it {1} in the {0}."]}
  - {name: switch_light|set_lamp, about: Turn a light on or off,
     takes: {room|area: room, state|mode: ["on", "off"]}, asks: ["Turn {1} the light in the {0}.", "{0} light {1}, please."]}
  - {name: read_file|open_file|cat_file, about: Read a file,
     takes: {path|filename: file}, asks: ["Show me {0}.", "What is in {0}?", "Open the file {0}"]}
  - {name: add_reminder|remind_me|createTodo, about: Create a reminder,
     takes: {task|title|what: task, time|at|when: time}, asks: ["Remind me to {0} at {1}.", "At {1} I must {0}. Remind me."]}
  - {name: reserve_room|book_stay, about: Reserve a hotel room,
     takes: {town|city: city, nights: integer, arrival|date: date}, asks: ["Book {1} nights in {0} from {2}.", "I arrive in {0} on {2} and need a room for {1} nights."]}
  - {name: add|sum_two|add_numbers, about: Add two numbers,
     takes: {a|x|first: number, b|y|second: number}, asks: ["Add {0} and {1}.", "What is {0} plus {1}?", "{0} + {1} = ?"]}
  - {name: divide|quotient, about: Divide one number by another,
     takes: {numerator|dividend: number, denominator|divisor: number}, asks: ["Divide {0} by {1}.", "What's {0} over {1}?"]}
  - {name: mean|average_of, about: Average a list of numbers,
     takes: {numbers|values: list of integer}, asks: ["Average {0}.", "What is the mean of {0}?"]}
  - {name: invite|invite_guests, about: Invite people to an event,
     takes: {guests|names: list of person, day|date: date}, asks: ["Invite {0} for {1}.", "On {1}, have {0} come over."]}
  - {name: parcel_status|check_order, about: Check where an order is,
     takes: {order_id|reference|id: code}, asks: ["Where is order {0}?", "Has {0} shipped yet?"]}
  - {name: pay|transfer_money|sendPayment, about: Pay someone,
     takes: {payee|to: person, amount|sum: number}, asks: ["Pay {0} ${1}.", "Send {1} dollars to {0}.", "I owe {0} {1}. Settle it."]}
  - {name: loan_cost|monthly_payment, about: Work out the cost of a loan,
     takes: {principal|loan: integer, rate|interest: number, years|term: integer}, asks: ["What does a loan of {0} at {1}% over {2} years cost?", "I borrow {0} for {2} years at {1} percent."]}
  - {name: local_time|clock, about: Tell the time in a city,
     takes: {city|where: city}, asks: ["What time is it in {0}?", "Time in {0}?"]}
  - {name: battery_level|get_battery, about: Read the battery level,
     takes: {}, asks: ["How much battery is left?", "Check the battery."]}
  - {name: list_unread|inbox, about: List unread mail,
     takes: {}, asks: ["Do I have new mail?", "Show my unread mail."]}
  - {name: subscribe|add_subscriber, about: Add an address to a mailing list,
     takes: {email|address: email, plan|frequency: [daily, weekly, monthly]}, asks: ["Sign {0} up for the {1} letter.", "Subscribe {0}, {1}."]}
  - {name: census|get_population, about: Get the population of a country,
     takes: {country|nation: country}, asks: ["How many people live in {0}?", "Population of {0}, please."]}
  - {name: last_score|match_result, about: Get a team's last result,
     takes: {team|club: team}, asks: ["How did the {0} do?", "Did {0} win?"]}
  - {name: phone_number|lookup_contact, about: Look up a contact,
     takes: {name|person: person}, asks: ["What is {0}'s number?", "Find {0} in my contacts."]}
  - {name: resize|scale_picture, about: Resize a picture,
     takes: {width|w: integer, height|h: integer}, asks: ["Resize it to {0} by {1}.", "Make the picture {1} high and {0} wide."]}
  - {name: start_countdown|countdown, about: Start a countdown,
     takes: {seconds|length: integer}, asks: ["Count down {0} seconds.", "Give me {0} seconds on the clock."]}
  - {name: place_order|trade, about: Buy or sell shares,
     takes: {side|action: [buy, sell], shares|size: integer, ticker|stock: ticker}, asks: ["Please {0} {1} shares of {2}.", "{2}: {0} {1}."]}
  - {name: order_pizza|pizza, about: Order a pizza,
     takes: {size: [small, medium, large], customer|name: person}, asks: ["One {0} pizza for {1}.", "{1} wants a {0} pizza."]}
  - {name: km_to_miles|to_miles, about: Convert kilometres to miles,
     takes: {km|distance|kilometres: number}, asks: ["How many miles is {0} km?", "Convert {0} kilometres."]}
  - {name: room_area|floor_area, about: Work out the area of a floor,
     takes: {length|length_m: number, width|width_m: number}, asks: ["A room is {0} metres long and {1} wide. What is its area?", "What is the area of a floor with a width of {1} and a length of {0}?"]}
  - {name: average_speed|pace, about: Compute an average speed,
     takes: {distance|miles: number, hours|duration: number}, asks: ["I drove {0} miles in {1} hours. How fast was I?", "It took {1} hours to cover {0} miles. What was the speed?"]}
  - {name: markdown|apply_discount, about: Apply a discount,
     takes: {original|amount: number, percent|discount: integer}, asks: ["What is {0} with {1} percent off?", "A coat costs {0} and is reduced by {1}%. What do I pay?"]}
  - {name: position_size|shares_to_buy, about: Size a stock position,
     takes: {capital|equity: integer, stop|stop_loss: number}, asks: ["With capital of {0} and a stop of {1}, how many shares should I buy?", "How big a position suits a stop loss of {1} and {0} in equity?"]}
  - {name: option_delta|get_greeks, about: Get the Greeks of an option,
     takes: {underlying|symbol: ticker, expiry|expiration: date}, asks: ["What is the delta of the {0} option that expires on {1}?", "Which Greeks do {0} options for {1} have?"]}
  - {name: ounces_to_grams|to_grams, about: Convert ounces to grams,
     takes: {ounces|oz: number}, asks: ["What is {0} ounces in grams?", "How much is {0} oz?"]}
  - {name: set_bluetooth|bluetooth, about: Switch Bluetooth,
     takes: {enabled|active: switch}, asks: ["Switch Bluetooth {0}.", "I want Bluetooth {0}."]}
  - {name: room_alarm|arm_sensor, about: Arm or disarm a motion sensor,
     takes: {room|area: room, armed|enable: switch}, asks: ["Put the {0} sensor {1}.", "Turn {1} the sensor in the {0}."]}
  - {name: set_brightness|screen_level, about: Set the screen's brightness,
     takes: {level|setting: [dim, normal, bright]}, asks: ["Make the screen {0}.", "Change the brightness to {0}."]}
  - {name: count_letters|text_length, about: Count the letters of a text,
     takes: {text|input: phrase}, asks: ['How many letters are in "{0}"?', "How long is '{0}'?"]}
  - {name: compare_items|compare, about: Compare products,
     takes: {items|products: list of thing}, asks: ["Which is cheapest of {0}?", "How do {0} compare?"]}
  - {name: uptime|get_uptime, about: Tell how long the computer has been on,
     takes: {}, asks: ["How long has this machine been running?", "When did I last reboot?"]}
  - {name: step_count|steps_today, about: Count today's steps,
     takes: {}, asks: ["How far have I walked today?", "How many steps did I take?"]}
  - {name: daily_quote|inspire, about: Fetch an inspiring quotation,
     takes: {}, asks: ["Give me some words of wisdom.", "Inspire me with a quotation."]}
  - {name: remainder|modulo, about: Find the remainder of a division,
     takes: {a|dividend|m: integer, b|divisor|n: integer}, asks: ["What is {0} modulo {1}?", "What's the remainder of {0} and {1}?"]}
  - {name: copy_file|duplicate, about: Copy a file,
     takes: {source|src|original: file, target|dest|copy: file}, asks: ["Copy {0} to {1}.", "Make {1} a copy of {0}."]}
  - {name: subtract|difference, about: Subtract one number from another,
     takes: {a|x|minuend: number, b|y|subtrahend: number}, asks: ["What is {0} minus {1}?", "Find the difference of {0} and {1}."]}
  - {name: box_volume|crate_size, about: Work out the volume of a box,
     takes: {width|across: integer, depth|deep: integer}, asks: ["A box has a width of {0} and a depth of {1}. How big is it?", "Volume for depth {1}, width {0}?"]}
  - {name: forward_mail|forward, about: Forward the last mail,
     takes: {to|address: email, note|comment: phrase}, asks: ["Forward it to {0} and say {1}.", "Send this on to {0} with the note {1}"]}
  - {name: top_songs|music_chart, about: List the hits of a country in a month,
     takes: {country|market: country, month: integer}, asks: ["What were the hits in {0} in month {1}?", "Which songs topped month {1} in {0}?"]}

# Tools that look one thing up. Their requests sound like general questions, so that only the tool
# on offer says that a call is wanted.
lookups:
  - {kind: city, takes: city|place|town, asks: {altitude: "How high is {0}?", mayor: "Who runs {0}?",
     museums: "What is there to see in {0}?", sunrise: "When does the sun come up in {0}?",
     traffic: "Are the roads busy in {0}?", rent: "What does a flat cost in {0}?"}}
  - {kind: country, takes: country|nation, asks: {anthem: "What is the anthem of {0}?",
     visa_rules: "Do I need a visa for {0}?", dialling_code: "Which code do I dial for {0}?",
     exports: "What does {0} sell abroad?", inflation: "How fast are prices rising in {0}?"}}
  - {kind: ticker, takes: ticker|symbol|stock, asks: {earnings_date: "When does {0} report?",
     volatility: "How volatile is {0}?", ceo: "Who leads {0}?", news: "Why is {0} moving?",
     option_chain: "Which options are listed on {0}?", market_cap: "What is {0} worth?"}}
  - {kind: person, takes: person|name|employee, asks: {birthday: "When was {0} born?",
     address: "Where does {0} live?", job_title: "What does {0} do?", availability: "Is {0} free today?"}}
  - {kind: word, takes: word|term|text, asks: {rhymes: "What rhymes with {0}?",
     etymology: "Where does the word {0} come from?", pronunciation: 'How is "{0}" pronounced?',
     anagrams: "Give me an anagram of {0}."}}
  - {kind: thing, takes: item|product, asks: {stock_level: "Do we have any {0} left?",
     reviews: "What do people think of the {0}?", aisle: "Where can I find {0}?"}}
  - {kind: subject, takes: topic|subject, asks: {summary: "Tell me about {0}.",
     books: "What should I read on {0}?", experts: "Who knows most about {0}?"}}
  - {kind: code, takes: id|number|code, asks: {platform: "Which platform does train {0} use?",
     owner: "Whose car is {0}?", ticket_status: "Has ticket {0} been fixed?"}}
  - {kind: integer, takes: n|number|value|x, asks: {cube_root: "What is the cube root of {0}?",
     roman_numeral: "How do I write {0} in Roman numerals?", logarithm: "What's the log of {0}?",
     fibonacci: "What is term {0} of the Fibonacci sequence?", binary: "What is {0} in binary?",
     divisors: "Which numbers divide {0}?", sine: "Calculate the sine of {0}."}}
  - {kind: date, takes: date|day, asks: {weekday: "Which day of the week is {0}?",
     agenda: "What do I have on {0}?", high_tide: "When is high tide on {0}?"}}

# Invented tools, named at random so that the model learns to copy names and not to recall them.
verbs: [get, fetch, compute, estimate, update, create, check, find, set, build, rate, measure, scan,
        plan, load, score, render, record, verify, adjust, schedule, calculate, predict, sync, run]
nouns: [margin, route, invoice, sample, budget, signal, ticket, yield, profile, batch, sensor, report,
        volume, account, shipment, grade, forecast, layout, ledger, dose, voltage, backup, payout,
        index, cost, fee, badge, survey, filter, tariff, pump, queue, premium, refund, balance]
arguments:
  number: [weight, ratio, speed, depth, rate, factor, offset, strike, radius, spot, mass, angle, gain,
           level, base_fee, max_load, unit_cost, pressure, threshold, spread, value, scale, tax, x, y]
  integer: [count, days, limit, floor, seats, year, retries, page, age, steps, hours, lots, port,
            rows, user_id, num_items, priority, months, boxes, n]
  word: [label, tag, mode, project, color, group, key, theme, channel, category, user_name, status]
  city: [region, site, branch]
  person: [owner, author, client, manager]
  code: [serial, sku, ref]
  date: [due, start_date, expiry]
  time: [start_time, deadline]
  file: [path, output, template]
  email: [cc, reply_to]
  phrase: [note, comment, caption]
  subject: [focus, heading]
  ticker: [asset, fund]
  list of integer: [ids, sizes, scores]
  list of word: [tags, columns]
  boolean: [urgent, verbose, active, dry_run, notify]
requests:
  - "{Verb} {noun} for {pairs}."
  - "{Verb} the {noun} with {words}."
  - "Please {verb} the {noun}: {colons}"
  - "{Sentences} {Verb} the {noun}."
  - "Can you {verb} a {noun} where {clauses}?"
  - "I need to {verb} the {noun} for {words}."
  - "{Verb} {noun} with {pairs}."
  - "What is the {noun} if {clauses}?"
  - "Call {name} with {pairs}"
  - "{Verb} {noun}, {pairs}."
nudges: [Use the tool., Use a function., Call the right tool., Thanks!, Use your tools.]

# A tool's result, and an answer that uses it.
results:
  - {kind: number, says: ['{value}', '{{"result": {value}}}', '{{"value": {value}}}'],
     answers: ["The result is {value}.", "That comes to {value}.", "The answer is {value}."]}
  - {kind: code, says: ['{{"ok": true, "id": "{value}"}}', "Done, reference {value}"],
     answers: ["Done. The reference is {value}.", "That worked, with id {value}."]}
  - {kind: word, says: ['{{"status": "{value}"}}', "{value}"],
     answers: ["It came back as {value}.", "The tool reports {value}."]}
  - {kind: phrase, says: ['{{"message": "{value}"}}', "{value}"],
     answers: ["It says: {value}.", "The reply is: {value}."]}
