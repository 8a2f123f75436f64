// The curation file to download: the user's own rows, then one for each switched passage.
// Every cell arrives already guarded against being run as a formula.

function csvLine(cells) {
  const quoted = (cell) => (/[",]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return `${cells.map(quoted).join(",")}\r\n`;
}

// `decisions` are {id, book, keep}. Of two rows for one passage the later wins, so they go last.
function curationFile({ head, rows, columns }, decisions) {
  const key = (id, book) => `${id}\n${book}`;
  const keyOf = (row) => key(row[columns.id], row[columns.book]);
  const earlier = new Map(rows.map((row) => [keyOf(row), row]));
  const changed = new Map();
  for (const { id, book, keep } of decisions) {
    const before = earlier.get(key(id, book)) ?? [];
    const row = head.at(-1).map((_, at) => before[at] ?? "");
    row[columns.id] = id;
    row[columns.book] = book;
    row[columns.decision] = keep ? "keep" : "drop";
    // A row that agrees with its `automatic` cell would be ignored.
    if ("automatic" in columns) row[columns.automatic] = "";
    changed.set(key(id, book), row);
  }
  const untouched = rows.filter((row) => !changed.has(keyOf(row)));
  // Without a byte order mark, Excel does not read UTF-8.
  return `\ufeff${[...head, ...untouched, ...changed.values()].map(csvLine).join("")}`;
}
