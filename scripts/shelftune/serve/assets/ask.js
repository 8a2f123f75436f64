// The conversation. What a book or a model says only ever enters the page as text.

const [form, question, model, turns] = ["#ask", "#question", "#model", "#turns"].map((id) => $(id));
const DOUBLE_TAP_MS = 700;
let history = [];
let answering = null;

const chosenBooks = () => [...document.querySelectorAll("#books :checked")];

function bookElement({ path, title, author }) {
  const element = fromTemplate("#book");
  Object.assign($("input", element), { value: path, name: title });
  $("b", element).textContent = title;
  $("small", element).textContent = [author, path].filter(Boolean).join(" · ");
  return element;
}

function showChoice() {
  const [chosen, all] = [chosenBooks(), $("#books").childElementCount];
  const some = chosen.length === 1 ? chosen[0].name : `${chosen.length} of ${all} books`;
  tell($("#choose"), chosen.length ? some : counted(all, "book"));
}

async function load() {
  try {
    const { books } = await json("books");
    if (!chosenBooks().length) $("#books").replaceChildren(...books.map(bookElement));
    showChoice();
    const { data } = await json("v1/models");
    model.replaceChildren(...data.map(({ id }) => new Option(id, id)));
    tell($("#trouble"), data.length ? "" : "Ollama has no model yet. Build one with `shelftune run`, or fetch one with `ollama pull`.");
  } catch (error) {
    tell($("#trouble"), explained(error));
  }
  model.hidden = !model.length;
}

// Yields the chunks of a chat completion, and throws if the stream ends early.
async function* completion(messages, signal) {
  const books = chosenBooks().map(({ value }) => value);
  const body = { model: model.value, messages, books, stream: true, list_sources: false };
  const stream = (await request("v1/chat/completions", body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { value, done } = await stream.read().catch(() => ({ done: true }));
    if (done) throw serverError({ message: "The connection was lost before the answer ended. Ask again.", code: "no_answer" });
    const events = (pending + value).split("\n\n");
    pending = events.pop();
    for (const event of events) {
      const data = event.slice("data: ".length);
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw serverError(chunk.error);
      yield chunk;
    }
  }
}

// Each number of a mark, such as [1] or [1, 2], opens its source.
function markElements(text, sources) {
  return text.split(/(\[\d+]|\d+)/).map((part, at) => {
    const source = at % 2 && sources[part.match(/\d+/) - 1];
    if (!source) return part;
    const title = `${source.title}, ${place(source)}`;
    return make("button", { textContent: part, title, ariaHasPopup: "dialog", onclick: () => open(source) });
  });
}

function addChunk(turn, { sources, notice, progress, is_mark, choices: [{ delta, finish_reason: reason }] }) {
  if (sources) {
    turn.sources = sources;
    tell($(".unfound", turn), notice ?? "");
    $(".sources", turn).hidden = !sources.length;
    $(".sources", turn).append(...sources.map(sourceElement));
  }
  if (sources || progress || delta.content) tell($(".state", turn), progress ? `${progress}…` : "Answering…");
  if (delta.reasoning) {
    $(".thought", turn).hidden = false;
    $(".thought p", turn).append(delta.reasoning);
  }
  if (delta.content) $(".answer", turn).append(...(is_mark ? markElements(delta.content, turn.sources) : [delta.content]));
  if (reason) tell($(".state", turn), reason === "length" ? "The answer was cut off at its limit." : "");
}

function setAnswering(controller) {
  answering = controller;
  if (document.activeElement.matches("#send, #stop")) question.focus();
  $("#send").hidden = Boolean(controller);
  $("#stop").hidden = !controller;
  // Stop takes the place of Ask, where the second tap of a double tap would land on it.
  $("#stop").disabled = true;
  setTimeout(() => answering === controller && ($("#stop").disabled = false), DOUBLE_TAP_MS);
  turns.ariaBusy = Boolean(controller);
}

async function ask(text) {
  const [turn, before, controller] = [fromTemplate("#turn"), history, new AbortController()];
  const asked = { role: "user", content: text };
  $(".asked", turn).textContent = text;
  turns.append(turn);
  turn.scrollIntoView();
  setAnswering(controller);
  try {
    if (!model.length) await load();
    for await (const chunk of completion([...before, asked], controller.signal)) {
      addChunk(turn, chunk);
    }
  } catch (error) {
    const stopped = controller.signal.aborted;
    tell($(".state", turn), stopped ? "Stopped." : "");
    if (!stopped) {
      tell($(".error", turn), explained(error));
      $(".cause p", turn).textContent = error.message;
      $(".cause", turn).hidden = explained(error) === error.message;
      question.value ||= text;
    }
  }
  const answer = $(".answer", turn).textContent;
  if (answer || controller.signal.aborted) before.push(asked);
  if (answer) before.push({ role: "assistant", content: answer });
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
$("#choose").addEventListener("click", () => $("#shelf").showModal());
$("#books").addEventListener("change", showChoice);
$("#restart").addEventListener("click", () => {
  answering?.abort();
  history = [];
  turns.replaceChildren();
  question.focus();
});
load();
