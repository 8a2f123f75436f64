// The books, chapters and passages, and what is decided on each.
// A scope is a book or a chapter. A line is {book, chapter, id, decision}, as in the curation file.

const [KEPT, FIRST, CURATED] = [1, 2, 4];

const editable = !$(".read-only");
const books = [];
let passages;
let state; // The decisions that the page shows.

const lineOn = (passage, decision) => ({ book: passage.book.cell, id: passage.id, decision });
const isSwitched = (passage) => passage.kept !== passage.was;
const decisionsOn = ({ target }) =>
  state.lines.filter((line) => line.book === target?.book && line.chapter === target.chapter).map((line) => line.decision);

// If the curation file cannot name a chapter, each of its passages gets a line.
function linesOn(scope, decision) {
  if (scope.target) return [{ ...scope.target, decision }];
  const reached = scope.passages.filter((each) => decision !== "keep" || each.keptWithChapter);
  return reached.map((passage) => lineOn(passage, decision));
}

async function unpack(script) {
  const binary = atob(script.textContent);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  script.remove();
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function loadShelf() {
  for (const script of document.querySelectorAll("script.packed")) {
    const book = await unpack(script);
    for (const passage of book.passages) passage.book = book;
    book.target = { book: book.cell, chapter: "" };
    book.chapters = book.chapters.map(({ title, name, at }) => ({
      title: title || "Text with no heading",
      book,
      target: name ? { book: book.cell, chapter: name } : null,
      passages: at.map((place) => book.passages[place]),
    }));
    books.push(book);
  }
  passages = books.flatMap((book) => book.passages);
  setState(JSON.parse($("#decisions").textContent));
}

function setState(next) {
  state = next;
  passages.forEach((passage, at) => {
    const flags = Number(state.flags[at]);
    passage.kept = Boolean(flags & KEPT);
    passage.first = Boolean(flags & FIRST);
    passage.curated = Boolean(flags & CURATED);
    passage.was ??= passage.kept;
  });
}
