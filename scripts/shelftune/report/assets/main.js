// Starts the page, static or served.

function shortcut(event) {
  if (event.target.matches("input[type=search], select")) return;
  const undoes = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  if (undoes) element("undo").click();
  else if (event.key === "/") element("search").focus();
  else return;
  event.preventDefault();
}

async function fetchContent() {
  try {
    // The server has escaped all text in it.
    document.querySelector("main").innerHTML = await (await request("content")).text();
  } catch (error) {
    element("loading").firstChild.textContent = error.message;
  }
}

const served = Boolean(element("loading"));
if (served) await fetchContent();
if (element("setup")) {
  const setup = await loadShelf();
  const store = new (served ? Server : Draft)(setup, () => {
    showBooks(setup);
    showPassages();
  });
  startBooks(store);
  startPassages(store);
  store.start();
  element("undo").onclick = () => store.undo();
  addEventListener("keydown", shortcut);
  element("controls").disabled = false;
}
