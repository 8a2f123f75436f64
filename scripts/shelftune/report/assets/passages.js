// The passage list. Only one page of it is ever in the document, and text goes in only as text.

const PAGE = 25;
const EXCERPT = 420;
const TYPING_MS = 150;
const LOOK_ALIKES = ["'’‘ʼ", '"“”„', "-‐‑–—"]; // A typed quote or hyphen also finds its typographic forms.

const view = { found: [], page: 0, pattern: null, scope: null, narrowed: false, updates: [], typing: 0 };

function termFor(word) {
  const literal = (character) => character.replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
  const alike = (character) => LOOK_ALIKES.find((set) => set.includes(character));
  return [...word].map((character) => (alike(character) ? `[${alike(character)}]` : literal(character))).join("");
}

function search() {
  clearTimeout(view.typing); // A late search would take away a passage that was just switched.
  const [reason, decision] = [$("#reason").value, $("#state").value];
  const hasDecision = (passage) => (decision === "switched" ? isSwitched(passage) : passage.kept === (decision === "kept"));
  const book = books[$("#book").value];
  view.scope = book?.chapters[$("#part").value] ?? book;
  const terms = ($("#search").value.match(/\S+/g) ?? []).map(termFor);
  const patterns = terms.map((term) => new RegExp(term, "i"));
  view.pattern = terms.length ? new RegExp(`(${terms.join("|")})`, "i") : null;
  view.narrowed = Boolean(reason || decision || terms.length);
  view.found = (view.scope?.passages ?? passages).filter(
    (passage) =>
      (!reason || reasonOf(passage) === reason) &&
      (!decision || hasDecision(passage)) &&
      patterns.every((pattern) => pattern.test(passage.text) || pattern.test(passage.place)),
  );
  turnTo(0);
}

function listChapters() {
  const chapters = books[$("#book").value]?.chapters ?? [];
  $("#part").replaceChildren(new Option("All chapters", ""), ...chapters.map((each, at) => new Option(each.title, at)));
  $("#part").hidden = chapters.length < 2;
}

function readScope(scope) {
  for (const id of ["#search", "#reason", "#state"]) $(id).value = "";
  $("#book").value = books.indexOf(scope.book ?? scope);
  listChapters();
  $("#part").value = scope.book ? scope.book.chapters.indexOf(scope) : "";
  search();
  $("#passages").scrollIntoView();
  $("#book").focus({ preventScroll: true });
}

function excerpt(text) {
  const hit = view.pattern ? text.search(view.pattern) : 0;
  const start = hit > EXCERPT * 0.75 ? hit - EXCERPT / 4 : 0;
  const end = start + EXCERPT;
  return `${start ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
}

function item(passage) {
  const entry = fromTemplate("#passage");
  const part = (selector) => $(selector, entry);
  const where = [passage.book.title, passage.place].filter(Boolean).join(" · ");
  part(".where").textContent = where;
  const fold = (whole) => {
    const text = whole ? passage.text : excerpt(passage.text).replaceAll("\n\n", "\n");
    const pieces = view.pattern ? text.split(view.pattern) : [text];
    part(".text").replaceChildren(...pieces.map((piece, at) => (at % 2 ? make("mark", { textContent: piece }) : piece)));
    Object.assign(part(".more"), { textContent: whole ? "Show less" : "Show all", onclick: () => fold(!whole) });
  };
  fold(false);
  part(".more").hidden = passage.text.length <= EXCERPT;
  Object.assign(part("input"), { ariaLabel: `Keep ${where}`, disabled: !editable });
  part("input").onchange = (event) => flip([lineOn(passage)], event.target);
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
  $("#list").replaceChildren(...view.found.slice(page * PAGE, (page + 1) * PAGE).map(item));
  $("#list").scrollTop = 0;
  $("#position").textContent = `Page ${number(page + 1)} of ${number(pages)}`;
  $("#previous").disabled = page === 0;
  $("#next").disabled = page + 1 >= pages;
  showPassages();
}

function showPassages() {
  for (const update of view.updates) update();
  const switched = passages.filter(isSwitched).length;
  $("#count").textContent = `${number(view.found.length)} found${switched ? `, ${number(switched)} switched` : ""}`;
  for (const id of ["#keep-all", "#drop-all"]) $(id).disabled = !view.found.length;
}

// A whole book or chapter gets one line, which still holds when its passages change.
function decideFound(decision) {
  const whole = view.scope && !view.narrowed;
  decide(whole ? linesOn(view.scope, decision) : view.found.map((each) => lineOn(each, decision)));
}

function startPassages() {
  books.forEach((book, at) => $("#book").add(new Option(book.title, at)));
  for (const reason of [...new Set(passages.map((passage) => passage.reason)).add("curation")].sort()) {
    $("#reason").add(new Option(reason, reason));
  }
  $("#search").oninput = () => {
    clearTimeout(view.typing);
    view.typing = setTimeout(search, TYPING_MS);
  };
  $("#book").addEventListener("change", listChapters);
  for (const id of ["#book", "#part", "#reason", "#state"]) $(id).addEventListener("change", search);
  const turn = (step) => {
    turnTo(view.page + step);
    $("#list input").focus();
  };
  $("#previous").onclick = () => turn(-1);
  $("#next").onclick = () => turn(1);
  $("#keep-all").onclick = () => decideFound("keep");
  $("#drop-all").onclick = () => decideFound("drop");
  search();
}
