// A source under an answer, and the dialog that shows it in its context.

const NEIGHBOURS = 2;
const [reader, passages] = [$("#reader"), $("#passages")];
let opened;

function place({ chapter, pages, line }) {
  const [first, last] = [pages[0], pages.at(-1)];
  const range = first === last ? `page ${first}` : `pages ${first}–${last}`;
  return [chapter, pages.length && range, line && `line ${line}`].filter(Boolean).join(", ");
}

function passageElement(passage, quote) {
  const element = fromTemplate("#passage");
  const [label, text] = element.children;
  // The label names the chapter, so a heading that only repeats it is left out.
  const words = passage.text.replace(/^#{1,6} (.+)\n+/, (line, title) => (passage.chapter.endsWith(title) ? "" : line));
  const start = quote ? words.indexOf(quote) : -1;
  label.textContent = place(passage);
  if (start < 0) {
    text.textContent = words;
  } else {
    const mark = make("mark", { textContent: quote });
    text.append(words.slice(0, start), mark, words.slice(start + quote.length));
    element.classList.add("cited");
  }
  return element;
}

function show(source, around) {
  passages.replaceChildren(...around.map((p) => passageElement(p, p.id === source.id && source.quote)));
  $("mark", passages)?.scrollIntoView({ block: "center" });
}

// The passage is shown at once, and stays if its neighbours cannot be fetched.
async function open(source) {
  opened = source;
  $("#reader-title").textContent = source.title;
  $("#reader-place").textContent = source.path;
  reader.showModal();
  show(source, [source]);
  const query = new URLSearchParams({ path: source.path, neighbours: NEIGHBOURS });
  try {
    const found = await json(`passages/${encodeURIComponent(source.id)}?${query}`);
    if (opened === source) show(source, found.passages);
  } catch (error) {
    const notice = { className: "notice error", role: "alert", textContent: error.message };
    if (opened === source) passages.prepend(make("p", notice));
  }
}

function sourceElement(source) {
  const element = fromTemplate("#source");
  $("b", element).textContent = source.title;
  $("small", element).textContent = place(source);
  $("q", element).textContent = source.quote;
  $("button", element).onclick = () => open(source);
  return element;
}

reader.addEventListener("click", (event) => event.target === reader && reader.close());
