// The books, chapters and passages, and what is decided on each.
// A scope is a book or a chapter. A line is {book, chapter, id, decision}, as in the curation file.

const [KEPT, FIRST, CURATED] = [1, 2, 4];

const element = (id) => document.getElementById(id);
const make = (tag, fields) => Object.assign(document.createElement(tag), fields);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const editable = Boolean(element("loading")); // Only the served page starts with this notice.
const books = [];
const passages = [];
const decided = new Map(); // The decision of each line on a scope, by its key.
let state; // The decisions that the page shows.

const keyOf = ({ book, chapter = "", id = "", decision }) =>
  JSON.stringify([book, chapter, id, decision.endsWith("first")]);
const lineOn = (passage, decision) => ({ book: books[passage.book].cell, id: passage.id, decision });
const keyOn = (scope, decision) => scope.target && keyOf({ ...scope.target, decision });
const scopes = () => books.flatMap((book) => [book, ...book.chapters]);
const isSwitched = (passage) => passage.kept !== passage.was;

// If the curation file cannot name a chapter, each of its passages gets a line.
function linesOn(scope, decision) {
  if (scope.target) return [{ ...scope.target, decision }];
  const reached = scope.passages.filter((each) => decision !== "keep" || each.skipped < scope.level);
  return reached.map((passage) => lineOn(passage, decision));
}

async function unpack(script) {
  const binary = atob(script.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  script.remove();
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

async function loadShelf() {
  const [first, ...blocks] = document.querySelectorAll("script.block");
  const setup = await unpack(first);
  for (const { path, cell, chapters } of setup.books) {
    const book = { title: path, cell, target: { book: cell }, level: 1, passages: [] };
    book.chapters = chapters.map(({ title, name }) => {
      const target = name ? { book: cell, chapter: name } : null;
      return { title: title || "Text with no heading", book, target, level: 2, passages: [] };
    });
    books.push(book);
  }
  for (const block of blocks) {
    for (const passage of await unpack(block)) {
      passages.push(passage);
      books[passage.book].passages.push(passage);
      books[passage.book].chapters[passage.chapter].passages.push(passage);
    }
  }
  setState(setup.state);
  for (const passage of passages) passage.was = passage.kept;
}

function setState(next) {
  state = next;
  passages.forEach((passage, at) => {
    const flags = Number(state.flags[at]);
    passage.kept = Boolean(flags & KEPT);
    passage.first = Boolean(flags & FIRST);
    passage.curated = Boolean(flags & CURATED);
  });
  decided.clear();
  for (const line of state.lines) decided.set(keyOf(line), line.decision);
}
