// A source under an answer, and the dialog that shows it in its context.

const NEIGHBOURS = 2;
const [reader, passages] = [$("#reader"), $("#passages")];
let opened;

function place({ chapter, pages, page_labels: labels, line, place }) {
  const printed = labels.length ? labels : pages;
  const [first, last] = [printed[0], printed.at(-1)];
  const range = first === last ? `page ${first}` : `pages ${first}–${last}`;
  return [chapter, pages.length && range, line && `line ${line}`, place].filter(Boolean).join(", ");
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

// A summary's source is a run of passages, so it may hold its neighbours already.
function show(source, around) {
  const shown = around.flatMap((p) => (p.id === source.id ? source : source.text.includes(p.text) ? [] : p));
  passages.replaceChildren(...shown.map((p) => passageElement(p, p === source && source.quote)));
  $("mark", passages)?.scrollIntoView({ block: "center" });
}

function warn(error) {
  passages.prepend(make("p", { className: "notice error", role: "alert", textContent: explained(error) }));
  passages.scrollTop = 0;
}

// A link cannot send the key, so with a key the file is fetched here and handed to the new tab.
async function openWithKey(event) {
  if (!sessionStorage.getItem("key")) return;
  event.preventDefault();
  const [{ pathname, hash }, tab] = [event.target, window.open()];
  try {
    tab.location = URL.createObjectURL(await (await request(pathname)).blob()) + hash;
  } catch (error) {
    tab?.close();
    warn(error);
  }
}

// The passage is shown at once, and stays if its neighbours cannot be fetched.
async function open(source) {
  opened = source;
  $("#reader-title").textContent = source.title;
  $("#reader-place").textContent = [source.author, place(source), source.path].filter(Boolean).join(" · ");
  tell($("#pdf"), source.pages.length ? "Open the PDF at this page" : "");
  $("#pdf").href = `pdfs/${source.path.split("/").map(encodeURIComponent).join("/")}#page=${source.pages[0]}`;
  reader.showModal();
  show(source, [source]);
  const query = new URLSearchParams({ path: source.path, neighbours: NEIGHBOURS });
  try {
    const found = await json(`passages/${encodeURIComponent(source.id)}?${query}`);
    if (opened === source) show(source, found.passages);
  } catch (error) {
    if (opened === source) warn(error);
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

$("#pdf").addEventListener("click", openWithKey);
reader.addEventListener("click", (event) => event.target === reader && reader.close());
