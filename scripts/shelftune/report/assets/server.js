// Saving decisions through `shelftune review`. The switches show only what the server has saved.

const POLL_MS = 2000;
const NO_ANSWER = "The server is not answering. Start shelftune review again, and this page will reconnect.";

async function request(path, body) {
  const key = sessionStorage.getItem("key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const options = body ? { method: "POST", body: JSON.stringify(body), headers } : { headers };
  const response = await fetch(path, options).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (response.ok) return response;
  const entered = response.status === 401 && prompt(`${key ? "That is not the key. " : ""}Enter the server's SHELFTUNE_API_KEY.`);
  if (entered) {
    sessionStorage.setItem("key", entered.replace(/[^!-~]/g, ""));
    return request(path, body);
  }
  const reply = await response.json().catch(() => null);
  throw new Error(reply?.error?.message ?? `The server answered with status ${response.status}.`);
}

let queue = Promise.resolve(); // Requests go one at a time, so that changes keep their order.
let waiting = 0;
let refusal = ""; // Why the last change failed. It stays on screen until the next change.
let latest; // The server's last answer. It is shown once no change is waiting.

const decide = (lines) => change("decisions", { lines }, "Saving…", `Saved in ${element("curation").textContent}.`);

function showTrouble(text) {
  element("trouble").textContent = text;
  element("trouble").hidden = !text;
}

async function fetchContent() {
  try {
    // The server has escaped all text in it.
    document.querySelector("main").innerHTML = await (await request("content")).text();
  } catch (error) {
    element("loading").firstChild.textContent = error.message;
  }
}

function change(path, body, doing, done) {
  if (!waiting++) refusal = "";
  element("saved").textContent = doing;
  queue = queue.then(async () => {
    try {
      latest = await (await request(path, body)).json();
    } catch (error) {
      refusal = `${path === "approval" ? "Not approved" : "Not saved"}. ${error.message}`;
    }
    if (--waiting) return;
    element("saved").textContent = refusal ? "" : done;
    showLatest();
  });
}

function poll() {
  queue = queue.then(async () => {
    try {
      latest = await (await request("state")).json();
      refusal = refusal.replace(NO_ANSWER, "The server was down and is back now, so try again.");
      if (latest.version !== state.version && !waiting) {
        element("saved").textContent = `${element("curation").textContent} was changed elsewhere. The page now shows those changes.`;
      }
      if (JSON.stringify(latest) !== JSON.stringify(state) && !waiting) showLatest();
      showTrouble(refusal || latest.problem);
    } catch (error) {
      showTrouble(refusal || error.message);
    }
    setTimeout(poll, POLL_MS);
  });
}

function showLatest() {
  if (latest.edition !== state.edition) {
    sessionStorage.setItem("news", `${refusal} A build has changed the passages, so the page was reloaded.`);
    return location.reload();
  }
  setState(latest);
  showTrouble(refusal || state.problem);
  element("saved").textContent ||= sessionStorage.getItem("news") ?? "";
  sessionStorage.removeItem("news");
  element("undo").disabled = !state.undoable;
  element("approve").disabled = state.approved || !passages.some((passage) => passage.kept);
  element("approve").textContent = state.approved ? "Approved" : "Approve the dataset";
  showBooks();
  showPassages();
}

function startEditing() {
  element("undo").onclick = () => change("undo", {}, "Undoing…", `Undone in ${element("curation").textContent}.`);
  element("approve").onclick = () => {
    const { edition, version } = latest;
    change("approval", { edition, version }, "Building the dataset…", "Approved. Build again to train on it.");
  };
  for (const button of document.querySelectorAll("[data-copy]")) {
    button.onclick = () => decide([{ book: button.dataset.copy, decision: "keep" }]);
  }
  addEventListener("beforeunload", (event) => waiting && event.preventDefault());
  latest = state;
  showLatest();
  poll();
}
