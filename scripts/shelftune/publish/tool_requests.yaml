# What `calls_tool` asks, in this order, each with its one tool on offer. No tool or wording here may
# be in the rehearsal or the evaluation: a test compares them. An argument is [type, right value].
- {tool: ski_conditions, about: Get the ski conditions at a resort, takes: {resort: [string, Aspen]}, ask: "I'd like the ski conditions at Aspen."}
- {tool: film_director, about: Get the director of a film, takes: {film: [string, Jaws]}, ask: "Who directed the film Jaws?"}
- {tool: pollen_count, about: Get the pollen count in a city, takes: {city: [string, Boston]}, ask: "Could you get me the pollen count in Boston?"}
- {tool: tune_radio, about: Tune the radio to a station, takes: {station: [integer, 94]}, ask: "Tune the radio to station 94."}
- {tool: animal_diet, about: Get the diet of an animal, takes: {animal: [string, panda]}, ask: "I wonder what a panda eats."}
- {tool: call_lift, about: Bring the lift to a floor, takes: {floor: [integer, 12]}, ask: "Bring the lift to floor 12."}
- {tool: planet_moons, about: List the moons of a planet, takes: {planet: [string, Saturn]}, ask: "List the moons of Saturn for me."}
- {tool: unlock_locker, about: Unlock a locker, takes: {locker: [integer, 58]}, ask: "Would you unlock locker 58?"}
- {tool: river_length, about: Get the length of a river, takes: {river: [string, Danube]}, ask: "How long is the Danube?"}
- {tool: preheat_oven, about: Preheat the oven, takes: {degrees: [integer, 180]}, ask: "Preheat the oven to 180 degrees."}
- {tool: fruit_calories, about: Get the calories in a fruit, takes: {fruit: [string, banana]}, ask: "How many calories does a banana have?"}
- {tool: taxi_pickup, about: Have a taxi come to a city, takes: {city: [string, Paris]}, ask: "Get a taxi to pick me up in Paris."}
