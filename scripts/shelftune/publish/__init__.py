"""Put the merged model in Ollama, under its name only once it has passed its checks."""
