// Starts the review page, read-only or served.

function shortcut(event) {
  if (event.target.matches("input[type=search], input[type=password], select")) return;
  const undoes = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  if (undoes && editable) $("#undo").click();
  else if (event.key === "/") $("#search").focus();
  else return;
  event.preventDefault();
}

try {
  // The server has escaped all text in the content.
  if (editable) $("main").innerHTML = await (await request("content")).text();
  await loadShelf();
  startBooks();
  startPassages();
  showBooks();
  if (editable) startEditing();
  addEventListener("keydown", shortcut);
  $("#controls").disabled = false;
} catch (error) {
  $("[role=status]").textContent = error.message;
}
