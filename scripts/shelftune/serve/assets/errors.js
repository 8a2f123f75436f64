// An error as a reader sees it. The server's own message may hold addresses, paths and a runner's log.

const EXPLANATIONS = {
  ollama_unavailable: "Ollama did not answer. Check that it is running, and ask again.",
  ollama_refused: "The model could not answer. Ask again, or choose another model.",
  model_not_found: "Ollama no longer has that model. Reload the page, and choose another.",
  foreign_model: "That model was built from other books. Choose another model.",
  context_length_exceeded: "The conversation is too long for this model. Press New, or ask something shorter.",
  request_too_large: "The conversation is too long to send. Press New, or ask something shorter.",
  too_many_requests: "The server is busy. Ask again in a moment.",
  invalid_api_key: "This server needs its key. Ask again to enter it.",
  unknown_book: "A book that you chose is no longer there. Reload the page, and choose again.",
  passage_not_found: "The books have changed since this answer, so the text around the source is not shown.",
  pdf_not_found: "The PDF is no longer in the library.",
  no_index: "The books are not indexed. Run “shelftune run index.sqlite” on the server.",
};

const explained = ({ code, message }) => (code === "no_answer" ? message : (EXPLANATIONS[code] ?? "Something went wrong on the server. Try again."));
