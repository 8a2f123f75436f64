// The curation file to download: the user's own rows, then one for each switch.
// Every cell arrives already guarded against being run as a formula.

function csvLine(cells) {
  const quoted = (cell) => (/[",]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return `${cells.map(quoted).join(",")}\r\n`;
}

// `lines` are by key. Of two rows alike the later wins, so they go last.
function curationFile({ head, rows, targets, columns, words }, lines) {
  const keys = targets.map((target) => JSON.stringify(target));
  const earlier = new Map(keys.map((key, at) => [key, rows[at]]));
  const changed = [];
  for (const [key, line] of lines) {
    if (!words[line.decision]) continue;
    const row = head.at(-1).map((_, at) => earlier.get(key)?.[at] ?? "");
    for (const name of ["id", "book", "chapter"]) if (line[name]) row[columns[name]] = line[name];
    row[columns.decision] = words[line.decision];
    // A row that agrees with its `automatic` cell would be ignored.
    if ("automatic" in columns) row[columns.automatic] = "";
    changed.push(row);
  }
  const untouched = rows.filter((_, at) => !lines.has(keys[at]));
  // Without a byte order mark, Excel does not read UTF-8.
  return `\ufeff${[...head, ...untouched, ...changed].map(csvLine).join("")}`;
}
