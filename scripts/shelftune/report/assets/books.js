// The switches of books and chapters. A row is made once and then updated, so it keeps the focus.

const OPEN_CHAPTERS = 40; // A shelf with no more than this shows them all from the start.

const rows = new Map(); // By scope, a function that updates its row.
const percent = (share) => `${share > 0 && share < 0.01 ? "under 1" : Math.floor(100 * share + 1e-9)}%`;
const reasonOf = (passage) => (passage.curated ? "curation" : passage.reason);

function byReason(verb, chosen) {
  const counts = new Map();
  for (const reason of chosen.map(reasonOf)) counts.set(reason, (counts.get(reason) ?? 0) + 1);
  const listed = [...counts].sort((a, b) => b[1] - a[1]).map(([reason, count]) => `${reason} ${number(count)}`);
  return listed.length ? `${verb}: ${listed.join(", ")}. ` : "";
}

function studied(kept) {
  const known = kept.filter((passage) => passage.studied !== null);
  const chars = (share) => known.reduce((sum, passage) => sum + passage.text.length * share(passage), 0);
  return known.length ? `${percent(chars((passage) => passage.studied) / chars(() => 1))} studied` : "";
}

// A switch cannot show that a narrower decision overrules it for some passages.
function exceptions(scope, decision) {
  const against = scope.passages.filter((each) => decision && each.curated && each.kept !== (decision === "keep"));
  const verb = decision === "keep" ? "drop" : "keep";
  return against.length ? `Other decisions of yours ${verb} ${counted(against.length, "passage")} of it.` : "";
}

function addControls(row, scope) {
  const cell = (name) => row.querySelector(name);
  const label = scope.book ? `${scope.book.title}, ${scope.title}` : scope.title;
  const keep = make("input", { type: "checkbox", role: "switch", ariaLabel: `Keep ${label}` });
  const first = make("input", { type: "checkbox", ariaLabel: `Study first ${label}` });
  const reset = make("button", { className: "link edit", textContent: "Reset", ariaLabel: `Reset ${label}`, title: "Take back this decision" });
  const read = make("button", { className: "link", textContent: "Read", ariaLabel: `Read ${label}` });
  const whole = make("button", { className: "link edit", textContent: "Keep all", ariaLabel: `Keep all of ${label}` });
  const [tools, order] = [make("div", { className: "tools" }), make("label", { className: "edit" })];
  order.append(first, "Study first");
  tools.append(order, read, whole, reset);
  cell(".keep").classList.add("switch");
  cell(".keep").append(keep);
  cell(".name").append(tools);
  keep.onchange = () => decide(linesOn(scope, keep.checked ? "keep" : "drop"));
  first.onchange = () => decide(linesOn(scope, first.checked ? "first" : "not first"));
  read.onclick = () => readScope(scope);
  for (const [button, decision] of [[whole, "keep"], [reset, "automatic"]]) {
    button.onclick = () => {
      decide(linesOn(scope, decision));
      keep.focus(); // The button is about to be hidden.
    };
  }
  rows.set(scope, () => {
    const [kept, dropped] = [true, false].map((side) => scope.passages.filter((each) => each.kept === side));
    const decision = decided.get(keyOn(scope, "keep"));
    const isOwn = (each) => decided.get(keyOn(each, "first")) === "first";
    keep.checked = decision ? decision === "keep" : kept.length > 0;
    first.checked = isOwn(scope) || scope.passages.every((each) => each.first);
    const inherited = scope.target ? first.checked && !isOwn(scope) : isOwn(scope.book);
    first.disabled = inherited || (!kept.length && !first.checked);
    const isPartial = keep.checked && dropped.some((each) => !each.skipped && !each.curated);
    whole.hidden = !isPartial;
    reset.hidden = !(scope.target ? decision : scope.passages.every((each) => each.curated));
    row.classList.toggle("dropped", !kept.length);
    const bar = make("span", { className: "bar tuned" });
    bar.append(make("i", { style: `width: ${(100 * kept.length) / scope.passages.length}%` }));
    cell(".share").replaceChildren(`${number(kept.length)} of ${number(scope.passages.length)}`, bar, studied(kept));
    cell(".why span").textContent = byReason("Kept", kept) + byReason("Dropped", dropped) + exceptions(scope, decision);
    if (!scope.book) {
      const outcome = kept.length ? ["tag good", "used"] : ["tag fair", "nothing kept"];
      Object.assign(cell(".tag"), { className: outcome[0], textContent: outcome[1] });
    }
  });
  rows.get(scope)();
}

function addChapters(row, book, open) {
  const button = make("button", { className: "link unfold", textContent: counted(book.chapters.length, "chapter") });
  button.ariaLabel = `${button.textContent} of ${book.title}`;
  let made = [];
  const unfold = (wanted) => {
    if (wanted && !made.length) {
      made = book.chapters.map((chapter) => {
        const own = element("chapter").content.firstElementChild.cloneNode(true);
        own.querySelector("bdi").textContent = chapter.title;
        addControls(own, chapter);
        return own;
      });
      row.after(...made);
    }
    for (const own of made) own.hidden = !wanted;
    button.ariaExpanded = wanted;
  };
  button.onclick = () => unfold(button.ariaExpanded !== "true");
  row.querySelector(".tools").prepend(button);
  unfold(open);
}

function startBooks() {
  const open = scopes().length - books.length <= OPEN_CHAPTERS;
  const shelved = books.filter((book) => book.passages.length);
  document.querySelectorAll("tr.book").forEach((row, at) => {
    addControls(row, shelved[at]);
    if (shelved[at].chapters.length > 1) addChapters(row, shelved[at], open);
  });
}

function showBooks() {
  for (const update of rows.values()) update();
  const kept = passages.filter((passage) => passage.kept);
  const files = new Set(kept.map((passage) => passage.book)).size;
  const total = `${counted(kept.length, "passage")} from ${counted(files, "file")} will be searchable and used for training.`;
  if (element("total")) element("total").textContent = kept.length ? total : "Nothing was kept.";
  const idle = element("idle");
  idle.hidden = !state.idle.length;
  idle.firstChild.textContent = `Lines of the curation file that match nothing: ${number(state.idle.length)}`;
  idle.lastChild.replaceChildren(...state.idle.slice(0, 200).map(({ line, reason }) => make("li", { textContent: `Line ${line}: ${reason}.` })));
}
