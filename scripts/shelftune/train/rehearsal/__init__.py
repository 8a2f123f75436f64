"""Generated conversations that keep a fine-tuned model talking and calling tools."""
