// The passage list. Only one page of it is ever in the document, and text goes in only as text.

const PAGE = 25;
const EXCERPT = 420;
const TYPING_MS = 150;
const LOOK_ALIKES = ["'’‘ʼ", '"“”„', "-‐‑–—"]; // A typed quote or hyphen also finds its typographic forms.

const view = { found: [], page: 0, terms: [], scope: null, narrowed: false, updates: [], typing: 0 };

function termFor(word) {
  const literal = (character) => character.replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
  const alike = (character) => LOOK_ALIKES.find((set) => set.includes(character));
  return [...word].map((character) => (alike(character) ? `[${alike(character)}]` : literal(character))).join("");
}

function search() {
  clearTimeout(view.typing); // A late search would take away a passage that was just switched.
  const [reason, state] = ["reason", "state"].map((id) => element(id).value);
  const inState = {
    "": () => true,
    kept: (passage) => passage.kept,
    dropped: (passage) => !passage.kept,
    switched: isSwitched,
  }[state];
  const book = books[element("book").value];
  view.scope = book?.chapters[element("part").value] ?? book;
  view.terms = (element("search").value.match(/\S+/g) ?? []).map(termFor);
  view.narrowed = Boolean(reason || state || view.terms.length);
  const patterns = view.terms.map((term) => new RegExp(term, "i"));
  view.found = (view.scope?.passages ?? passages).filter(
    (passage) =>
      (!reason || reasonOf(passage) === reason) &&
      inState(passage) &&
      patterns.every((pattern) => pattern.test(passage.text) || pattern.test(passage.place)),
  );
  turnTo(0);
}

function listChapters() {
  const chapters = books[element("book").value]?.chapters ?? [];
  element("part").replaceChildren(new Option("All chapters", ""), ...chapters.map((each, at) => new Option(each.title, at)));
  element("part").hidden = chapters.length < 2;
}

function readScope(scope) {
  for (const id of ["search", "reason", "state"]) element(id).value = "";
  element("book").value = books.indexOf(scope.book ?? scope);
  listChapters();
  element("part").value = scope.book ? scope.book.chapters.indexOf(scope) : "";
  search();
  element("passages").scrollIntoView();
  element("book").focus({ preventScroll: true });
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
  const parts = pattern ? text.split(pattern) : [text];
  paragraph.replaceChildren(...parts.map((part, at) => (at % 2 ? make("mark", { textContent: part }) : part)));
}

function item(passage) {
  const entry = element("passage").content.firstElementChild.cloneNode(true);
  const part = (selector) => entry.querySelector(selector);
  const where = [books[passage.book].title, passage.place].filter(Boolean).join(" · ");
  part(".where").textContent = where;
  const fold = (whole) => {
    showText(part(".text"), whole ? passage.text : excerpt(passage.text).replaceAll("\n\n", "\n"));
    Object.assign(part(".more"), { textContent: whole ? "Show less" : "Show all", onclick: () => fold(!whole) });
  };
  fold(false);
  part(".more").hidden = passage.text.length <= EXCERPT;
  Object.assign(part("input"), { ariaLabel: `Keep ${where}`, disabled: !editable });
  part("input").onchange = (event) => decide([lineOn(passage, event.target.checked ? "keep" : "drop")]);
  view.updates.push(() => {
    const why = passage.curated ? ["curation", `else ${passage.reason}`] : [passage.reason, passage.detail];
    part(".reason").textContent = [...why, passage.first && passage.kept && "study first"].filter(Boolean).join(", ");
    part("input").checked = passage.kept;
    part(".switch span").textContent = passage.kept ? "keep" : "drop";
    entry.classList.toggle("dropped", !passage.kept);
    entry.classList.toggle("switched", isSwitched(passage));
  });
  return entry;
}

function turnTo(page) {
  const pages = Math.max(Math.ceil(view.found.length / PAGE), 1);
  Object.assign(view, { page, updates: [] });
  element("list").replaceChildren(...view.found.slice(page * PAGE, (page + 1) * PAGE).map(item));
  element("list").scrollTop = 0;
  element("position").textContent = `Page ${number(page + 1)} of ${number(pages)}`;
  element("previous").disabled = page === 0;
  element("next").disabled = page + 1 >= pages;
  showPassages();
}

function showPassages() {
  for (const update of view.updates) update();
  const switched = passages.filter(isSwitched).length;
  element("count").textContent = `${number(view.found.length)} found${switched ? `, ${number(switched)} switched` : ""}`;
  for (const id of ["keep-all", "drop-all"]) element(id).disabled = !view.found.length;
}

// A whole book or chapter gets one line, which still holds when its passages change.
function decideFound(decision) {
  const whole = view.scope && !view.narrowed;
  decide(whole ? linesOn(view.scope, decision) : view.found.map((each) => lineOn(each, decision)));
}

function startPassages() {
  books.forEach((book, at) => element("book").add(new Option(book.title, at)));
  for (const reason of [...new Set(passages.map((passage) => passage.reason)).add("curation")].sort()) {
    element("reason").add(new Option(reason, reason));
  }
  element("search").oninput = () => {
    clearTimeout(view.typing);
    view.typing = setTimeout(search, TYPING_MS);
  };
  element("book").addEventListener("change", listChapters);
  for (const id of ["book", "part", "reason", "state"]) element(id).addEventListener("change", search);
  const turn = (step) => {
    turnTo(view.page + step);
    element("list").querySelector("input").focus();
  };
  element("previous").onclick = () => turn(-1);
  element("next").onclick = () => turn(1);
  element("keep-all").onclick = () => decideFound("keep");
  element("drop-all").onclick = () => decideFound("drop");
  listChapters();
  search();
}
