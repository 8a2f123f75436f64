// The switches of books and chapters. A row is made once and then updated, so it keeps the focus.

const OPEN_CHAPTERS = 40; // A shelf with no more than this shows them all from the start.

const rowUpdates = [];
const percent = (share) => `${share > 0 && share < 0.01 ? "under 1" : Math.floor(100 * share + 1e-9)}%`;
const reasonOf = (passage) => (passage.curated ? "curation" : passage.reason);

function byReason(verb, chosen) {
  const groups = [...Map.groupBy(chosen, reasonOf)].sort(([, a], [, b]) => b.length - a.length);
  const listed = groups.map(([reason, group]) => `${reason} ${number(group.length)}`);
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
  const name = scope.book ? `${scope.book.title}, ${scope.title}` : scope.title;
  const keep = make("input", { type: "checkbox", role: "switch", ariaLabel: `Keep ${name}` });
  $(".keep", row).append(keep);
  $(".name", row).append(fromTemplate("#tools"));
  const [, first, read, whole, reset] = row.querySelectorAll(".tools :is(input, button)");
  const pressed = (decision) => () => {
    decide(linesOn(scope, decision));
    keep.focus(); // The button is about to be hidden.
  };
  keep.onchange = () => flip(scope.target ? [scope.target] : scope.passages.map((each) => lineOn(each)), keep);
  first.onchange = () => decide(linesOn(scope, first.checked ? "first" : "not first"));
  first.ariaLabel = `Study first ${name}`;
  Object.assign(read, { ariaLabel: `Read ${name}`, onclick: () => readScope(scope) });
  Object.assign(whole, { ariaLabel: `Keep all of ${name}`, onclick: pressed("keep") });
  Object.assign(reset, { ariaLabel: `Reset ${name}`, onclick: pressed("automatic") });
  const update = () => {
    const [kept, dropped] = [true, false].map((side) => scope.passages.filter((each) => each.kept === side));
    const decision = decisionsOn(scope).findLast((each) => each !== "first");
    const isOwn = (each) => decisionsOn(each).includes("first");
    keep.checked = decision ? decision === "keep" : kept.length > 0;
    first.checked = isOwn(scope) || scope.passages.every((each) => each.first);
    const inherited = scope.target ? first.checked && !isOwn(scope) : isOwn(scope.book);
    first.disabled = inherited || (!kept.length && !first.checked);
    whole.hidden = !(keep.checked && dropped.some((each) => each.keptWithBook && !each.curated));
    reset.hidden = !(scope.target ? decision : scope.passages.every((each) => each.curated));
    row.classList.toggle("dropped", !kept.length);
    const bar = make("span", { className: "bar tuned" });
    bar.append(make("i", { style: `width: ${(100 * kept.length) / scope.passages.length}%` }));
    $(".share", row).replaceChildren(`${number(kept.length)} of ${number(scope.passages.length)}`, bar, studied(kept));
    $(".why span", row).textContent = byReason("Kept", kept) + byReason("Dropped", dropped) + exceptions(scope, decision);
    const [level, outcome] = kept.length ? ["good", "used"] : ["fair", "nothing kept"];
    if (!scope.book) Object.assign($(".tag", row), { className: `tag ${level}`, textContent: outcome });
  };
  rowUpdates.push(update);
  update();
}

function chapterRow(chapter) {
  const row = fromTemplate("#chapter");
  $("bdi", row).textContent = chapter.title;
  addControls(row, chapter);
  return row;
}

function addChapters(row, book, open) {
  const button = tell($(".unfold", row), counted(book.chapters.length, "chapter"));
  button.ariaLabel = `${button.textContent} of ${book.title}`;
  let rows;
  const unfold = (wanted) => {
    if (wanted) row.after(...(rows ??= book.chapters.map(chapterRow)));
    else rows?.forEach((each) => each.remove());
    button.ariaExpanded = wanted;
  };
  button.onclick = () => unfold(button.ariaExpanded !== "true");
  unfold(open);
}

function startBooks() {
  const open = books.flatMap((book) => book.chapters).length <= OPEN_CHAPTERS;
  const shelved = books.filter((book) => book.passages.length);
  document.querySelectorAll("tr.book").forEach((row, at) => {
    addControls(row, shelved[at]);
    if (shelved[at].chapters.length > 1) addChapters(row, shelved[at], open);
  });
}

function showBooks() {
  for (const update of rowUpdates) update();
  const kept = passages.filter((passage) => passage.kept);
  const files = new Set(kept.map((passage) => passage.book)).size;
  const total = `${counted(kept.length, "passage")} from ${counted(files, "file")} will be searchable and used for training.`;
  if (passages.length) $("h1").textContent = kept.length ? total : "Nothing was kept.";
  $("#idle").hidden = !state.idle.length;
  $("#idle summary").textContent = `Lines of the curation file that match nothing: ${number(state.idle.length)}`;
  $("#idle ul").replaceChildren(...state.idle.slice(0, 200).map(({ line, reason }) => make("li", { textContent: `Line ${line}: ${reason}.` })));
}
