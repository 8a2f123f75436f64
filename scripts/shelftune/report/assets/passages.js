// The passage list. Only one page of it is ever in the document, and text goes in only as text.

const PAGE = 25;
const EXCERPT = 420;
const TYPING_MS = 150;

const element = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");

const passages = [];
const switched = new Set();
const view = { found: [], page: 0, terms: [], unsaved: false };
const isKept = (passage) => passage.kept !== switched.has(passage);

async function unpack(script) {
  const binary = atob(script.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  script.remove();
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const setup = await unpack(element("setup"));

function search() {
  const [book, reason, state] = ["book", "reason", "state"].map((id) => element(id).value);
  const inState = {
    "": () => true,
    kept: isKept,
    dropped: (passage) => !isKept(passage),
    switched: (passage) => switched.has(passage),
  }[state];
  const words = element("search").value.match(/\S+/g) ?? [];
  view.terms = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const patterns = view.terms.map((term) => new RegExp(term, "i"));
  view.found = passages.filter(
    (passage) =>
      (!book || passage.book === Number(book)) &&
      (!reason || passage.reason === reason) &&
      inState(passage) &&
      patterns.every((p) => p.test(passage.text) || p.test(passage.place) || p.test(passage.id)),
  );
  turnTo(0);
}

function termPattern() {
  return view.terms.length ? new RegExp(`(${view.terms.join("|")})`, "i") : null;
}

function excerpt(text) {
  const pattern = termPattern();
  const hit = pattern ? text.search(pattern) : 0;
  const start = hit > EXCERPT * 0.75 ? hit - EXCERPT / 4 : 0;
  const end = start + EXCERPT;
  return `${start ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
}

function showText(paragraph, text) {
  const pattern = termPattern();
  const parts = (pattern ? text.split(pattern) : [text]).map((part, at) =>
    at % 2 ? Object.assign(document.createElement("mark"), { textContent: part }) : part,
  );
  paragraph.replaceChildren(...parts);
}

function item(passage) {
  const entry = element("passage").content.firstElementChild.cloneNode(true);
  const part = (selector) => entry.querySelector(selector);
  const where = [setup.books[passage.book].path, passage.place].filter(Boolean).join(" · ");
  part(".where").textContent = where;
  part(".reason").textContent = [passage.reason, passage.detail].filter(Boolean).join(", ");
  showText(part(".text"), excerpt(passage.text).replaceAll("\n\n", "\n"));
  part(".more").hidden = passage.text.length <= EXCERPT;
  part(".more").onclick = () => {
    showText(part(".text"), passage.text);
    part(".more").hidden = true;
  };
  const showDecision = () => {
    part("input").checked = isKept(passage);
    part(".switch span").textContent = isKept(passage) ? "keep" : "drop";
    entry.classList.toggle("dropped", !isKept(passage));
    entry.classList.toggle("switched", switched.has(passage));
  };
  part("input").setAttribute("aria-label", `Keep ${where}`);
  part("input").onchange = (event) => {
    decide([passage], () => event.target.checked);
    showDecision();
  };
  showDecision();
  return entry;
}

function turnTo(page) {
  const pages = Math.max(Math.ceil(view.found.length / PAGE), 1);
  view.page = page;
  element("list").replaceChildren(...view.found.slice(page * PAGE, (page + 1) * PAGE).map(item));
  element("list").scrollTop = 0;
  element("position").textContent = `Page ${number(page + 1)} of ${number(pages)}`;
  element("previous").disabled = page === 0;
  element("next").disabled = page + 1 >= pages;
  showCounts();
}

function showCounts() {
  const changes = switched.size ? `, ${number(switched.size)} switched` : "";
  element("count").textContent = `${number(view.found.length)} found${changes}`;
  element("undo").disabled = !switched.size;
}

function decide(chosen, keeps) {
  for (const passage of chosen) {
    if (keeps(passage) === passage.kept) switched.delete(passage);
    else switched.add(passage);
  }
  view.unsaved = switched.size > 0;
  showCounts();
}

function decideAll(chosen, keeps) {
  decide(chosen, keeps);
  turnTo(view.page);
}

function download() {
  const decisions = passages
    .filter((passage) => switched.has(passage))
    .map((each) => ({ id: each.id, book: setup.books[each.book].cell, keep: isKept(each) }));
  const file = new Blob([curationFile(setup.curation, decisions)], { type: "text/csv" });
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(file), download: setup.filename }).click();
  view.unsaved = false;
}

for (const block of document.querySelectorAll("script.block")) {
  passages.push(...(await unpack(block)));
}
setup.books.forEach((book, at) => element("book").add(new Option(book.path, at)));
for (const reason of [...new Set(passages.map((passage) => passage.reason))].sort()) {
  element("reason").add(new Option(reason, reason));
}

let typing;
element("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS);
};
for (const id of ["book", "reason", "state"]) element(id).onchange = search;
element("previous").onclick = () => turnTo(view.page - 1);
element("next").onclick = () => turnTo(view.page + 1);
element("keep-all").onclick = () => decideAll(view.found, () => true);
element("drop-all").onclick = () => decideAll(view.found, () => false);
element("undo").onclick = () => decideAll([...switched], (passage) => passage.kept);
element("download").onclick = download;
addEventListener("beforeunload", (event) => {
  if (view.unsaved) event.preventDefault();
});
element("controls").disabled = false;
search();
