// Starts the review page, read-only or served.

function shortcut(event) {
  if (event.target.matches("input[type=search], select")) return;
  const undoes = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  if (undoes && editable) element("undo").click();
  else if (event.key === "/") element("search").focus();
  else return;
  event.preventDefault();
}

if (editable) await fetchContent();
if (!element("loading")) {
  await loadShelf();
  startBooks();
  startPassages();
  showBooks();
  if (editable) startEditing();
  addEventListener("keydown", shortcut);
  element("controls").disabled = false;
}
