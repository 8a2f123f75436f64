// The conversation. What a book or a model says only ever enters the page as text.

const [form, question, model, turns] = ["#ask", "#question", "#model", "#turns"].map((id) => $(id));
const FOLLOW_PIXELS = 80;
let history = [];
let answering = null;

async function load() {
  try {
    const { books } = await json("books");
    $("#shelf summary").textContent = counted(books.length, "book");
    $("#shelf ul").replaceChildren(...books.map(({ title }) => make("li", { textContent: title })));
    $("#shelf").hidden = false;
    const { data } = await json("v1/models");
    model.replaceChildren(...data.map(({ id }) => new Option(id, id)));
    tell($("#trouble"), data.length ? "" : "Ollama has no model yet. Build one with `shelftune run`, or fetch one with `ollama pull`.");
  } catch (error) {
    tell($("#trouble"), error.message);
  }
  model.hidden = !model.length;
}

// Yields the chunks of a chat completion, and throws if the stream ends early.
async function* completion(messages, signal) {
  const body = { model: model.value, messages, stream: true, list_sources: false };
  const stream = (await request("v1/chat/completions", body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { value, done } = await stream.read().catch(() => ({ done: true }));
    if (done) throw new Error("The connection was lost before the answer ended. Ask again.");
    const events = (pending + value).split("\n\n");
    pending = events.pop();
    for (const event of events) {
      const data = event.slice("data: ".length);
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}

// The page follows the answer as it grows, unless the user has scrolled up to read.
function following(change) {
  const page = document.documentElement;
  const atEnd = page.scrollHeight - page.scrollTop - page.clientHeight < FOLLOW_PIXELS;
  change();
  if (atEnd) page.scrollTop = page.scrollHeight;
}

function addChunk(turn, { sources, choices: [{ delta, finish_reason: reason }] }) {
  if (sources) {
    $(".unfound", turn).hidden = sources.length > 0;
    $(".sources", turn).hidden = !sources.length;
    $(".sources", turn).append(...sources.map(sourceElement));
    tell($(".state", turn), "Answering…");
  }
  if (delta.reasoning) {
    $(".thought", turn).hidden = false;
    $(".thought p", turn).append(delta.reasoning);
  }
  if (delta.content) $(".answer", turn).append(delta.content);
  if (reason) tell($(".state", turn), reason === "length" ? "The answer was cut off at its limit." : "");
}

function setAnswering(controller) {
  answering = controller;
  if (document.activeElement.matches("#send, #stop")) question.focus();
  $("#send").hidden = Boolean(controller);
  $("#stop").hidden = !controller;
  turns.ariaBusy = Boolean(controller);
}

async function ask(text) {
  const [turn, before, controller] = [fromTemplate("#turn"), history, new AbortController()];
  const asked = { role: "user", content: text };
  $(".asked", turn).textContent = text;
  turns.append(turn);
  scrollTo(0, document.documentElement.scrollHeight);
  setAnswering(controller);
  try {
    if (!model.length) await load();
    for await (const chunk of completion([...before, asked], controller.signal)) {
      following(() => addChunk(turn, chunk));
    }
  } catch (error) {
    const stopped = controller.signal.aborted;
    following(() => {
      tell($(".state", turn), stopped ? "Stopped." : "");
      tell($(".error", turn), stopped ? "" : error.message);
    });
    if (!stopped) question.value ||= text;
  }
  const answer = $(".answer", turn).textContent;
  if (answer) before.push(asked, { role: "assistant", content: answer });
  setAnswering(null);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = question.value.trim();
  if (!text || answering) return;
  question.value = "";
  ask(text);
});
question.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !$("dialog[open]")) answering?.abort();
});
$("#stop").addEventListener("click", () => answering?.abort());
$("#restart").addEventListener("click", () => {
  answering?.abort();
  history = [];
  turns.replaceChildren();
  question.focus();
});
load();
