# No tool name or request here may be in the rehearsal. An argument is [type, description], and a
# list as its type is an enum.
tools:
  air_quality: {about: Get the air quality in a city, takes: {city: [string, The city]}}
  define_term: {about: Look up the meaning of a word, takes: {word: [string, The word to define]}}
  play_album: {about: Play a music album, takes: {album: [string, The album's title]}}
  dividend_history: {about: List a company's past dividends, takes: {symbol: [string, The stock symbol]}}
  flight_gate: {about: Find the gate of a flight, takes: {flight: [string, The flight number]}}
  delete_document: {about: Delete a file, takes: {file: [string, The file's name]}}
  public_holidays: {about: List a country's public holidays, takes: {country: [string, The country], year: [integer, The year]}}
  is_prime: {about: Test whether a number is prime, takes: {number: [integer, The number to test]}}
  celsius_to_kelvin: {about: Convert Celsius to kelvin, takes: {celsius: [number, The temperature]}}
  multiply: {about: Multiply two numbers, takes: {left: [number, The first number], right: [number, The second number]}}
  roll_dice: {about: Roll dice, takes: {dice: [integer, How many dice], sides: [integer, Sides on each die]}}
  split_bill: {about: Split a bill evenly, takes: {total: [number, The amount of the bill], people: [integer, How many people]}}
  body_mass_index: {about: Work out body mass index, takes: {weight: [number, In kilograms], height: [number, In metres]}}
  call_breakeven: {about: Find the break-even price of a call option, takes: {strike: [number, The strike price], premium: [number, The premium paid]}}
  wake_alarm: {about: Set an alarm, takes: {time: [string, The time as HH:MM]}}
  moon_phase: {about: Get the phase of the moon on a date, takes: {date: [string, The date as YYYY-MM-DD]}}
  fan_speed: {about: Change the speed of the fan, takes: {speed: [[low, medium, high], The new speed]}}
  brew_coffee: {about: Brew coffee, takes: {drink: [[espresso, latte, cappuccino], The kind of coffee], cups: [integer, How many cups]}}
  airplane_mode: {about: Turn airplane mode on or off, takes: {enabled: [boolean, True to turn it on]}}
  largest_number: {about: Find the largest number in a list, takes: {numbers: [list of integer, The numbers]}}
  suggest_recipe: {about: Suggest a recipe from ingredients, takes: {ingredients: [list of string, The ingredients]}}
  translate_text: {about: Translate text, takes: {text: [string, The text to translate], language: [string, The full name of the target language]}}
  book_table: {about: Book a restaurant table, takes: {restaurant: [string, The restaurant's name], guests: [integer, How many guests], time: [string, The time as HH:MM]}}
  free_disk_space: {about: Report the free disk space, takes: {}}

single_call:
  - {ask: "How clean is the air in Madrid today?", call: air_quality, with: {city: Madrid}}
  - {ask: "What does the word laconic mean?", call: define_term, with: {word: laconic}}
  - {ask: "Play the album Blue Train.", call: play_album, with: {album: Blue Train}}
  - {ask: "Which dividends has AAPL paid?", call: dividend_history, with: {symbol: AAPL}}
  - {ask: "Which gate does flight LH452 leave from?", call: flight_gate, with: {flight: LH452}}
  - {ask: "Please delete draft.docx for me.", call: delete_document, with: {file: draft.docx}}
  - {ask: "What are the public holidays in Canada in 2027?", call: public_holidays, with: {country: Canada, year: 2027}}
  - {ask: "Is 391 a prime number?", call: is_prime, with: {number: 391}}
  - {ask: "What is 21.5 degrees Celsius in kelvin?", call: celsius_to_kelvin, with: {celsius: 21.5}}
  - {ask: "Multiply 37 by 54.", call: multiply, with: {left: 37, right: 54}}
  - {ask: "Roll 3 dice with 20 sides.", call: roll_dice, with: {dice: 3, sides: 20}}
  - {ask: "Split a bill of 86.40 between 4 people.", call: split_bill, with: {total: 86.4, people: 4}}
  - {ask: "I weigh 72 kilograms and am 1.78 metres tall. What is my BMI?", call: body_mass_index, with: {weight: 72, height: 1.78}}
  - {ask: "Where does a call with a strike of 105 and a premium of 2.5 break even?", call: call_breakeven, with: {strike: 105, premium: 2.5}}
  - {ask: "Wake me up at 06:45.", call: wake_alarm, with: {time: "06:45"}}
  - {ask: "What will the moon look like on 2027-03-14?", call: moon_phase, with: {date: "2027-03-14"}}
  - {ask: "Put the fan on high.", call: fan_speed, with: {speed: high}}
  - {ask: "Make 2 cups of latte, please.", call: brew_coffee, with: {drink: latte, cups: 2}}
  - {ask: "Turn on airplane mode.", call: airplane_mode, with: {enabled: true}}
  - {ask: "Which is the largest of 18, 73 and 41?", call: largest_number, with: {numbers: [18, 73, 41]}}
  - {ask: "What can I cook with leeks and potatoes?", call: suggest_recipe, with: {ingredients: [leeks, potatoes]}}
  - {ask: 'Translate "good night" into German.', call: translate_text, with: {text: good night, language: German}}
  - {ask: "Book a table at Luigi's for 6 guests at 19:30.", call: book_table, with: {restaurant: Luigi's, guests: 6, time: "19:30"}}
  - {ask: "How much disk space do I have left?", call: free_disk_space, with: {}}

choice:
  - {ask: "Is the air bad in Athens?", offer: [air_quality, play_album, is_prime], call: air_quality, with: {city: Athens}}
  - {ask: "Tell me whether 97 is prime.", offer: [multiply, is_prime, wake_alarm], call: is_prime, with: {number: 97}}
  - {ask: "Set an alarm for 07:15.", offer: [moon_phase, fan_speed, wake_alarm], call: wake_alarm, with: {time: "07:15"}}
  - {ask: "Define the word ephemeral.", offer: [translate_text, define_term], call: define_term, with: {word: ephemeral}}
  - {ask: "Multiply 12 by 19 for me.", offer: [multiply, split_bill, roll_dice], call: multiply, with: {left: 12, right: 19}}
  - {ask: "Turn the fan down to low.", offer: [airplane_mode, brew_coffee, fan_speed], call: fan_speed, with: {speed: low}}

no_call:
  - {ask: "Who wrote Hamlet?", offer: [air_quality]}
  - {ask: "Good evening, nice to meet you.", offer: [multiply]}
  - {ask: "What is the capital of Spain?", offer: [wake_alarm, roll_dice]}
  - {ask: "Why is the sky blue?", offer: [delete_document]}
  - {ask: "Name an animal that lives in the sea.", offer: [flight_gate, fan_speed]}
  - {ask: "That is all for today. Thank you!", offer: [book_table]}

after_result:
  - {ask: "Multiply 23 by 47.", call: multiply, with: {left: 23, right: 47}, result: "1081", answers: ["1081"]}
  - {ask: "Which gate is flight BA117 at?", call: flight_gate, with: {flight: BA117}, result: '{"gate": "C32"}', answers: [C32]}
  - {ask: "How is the air in Dublin?", call: air_quality, with: {city: Dublin}, result: '{"quality": "moderate"}', answers: [moderate]}
  - {ask: "Split 150 between 4 people.", call: split_bill, with: {total: 150, people: 4}, result: '{"each": 37.5}', answers: ["37.5"]}
  - {ask: "Is there space left on my disk?", call: free_disk_space, with: {}, result: 212 GB free, answers: ["212"]}
  - {ask: 'Translate "bread" into Italian.', call: translate_text, with: {text: bread, language: Italian}, result: '{"translation": "pane"}', answers: [pane]}
