// Saving decisions through `shelftune review`. The switches show only what the server has saved.

const POLL_MS = 2000;

let queue = Promise.resolve(); // Requests go one at a time, so that changes keep their order.
let waiting = 0;
let refusal = ""; // Why the last change failed. It stays on screen until the next change.
let latest; // The server's last answer. It is shown once no change is waiting.

const decide = (lines, is_switch = false) => change("decisions", { lines, is_switch }, "Saving…", `Saved in ${state.file}.`);
const flip = (targets, input) => decide(targets.map((target) => ({ ...target, decision: input.checked ? "keep" : "drop" })), true);
const showTrouble = (text) => tell($("#trouble"), text);

function change(path, body, doing, done) {
  if (!waiting++) refusal = "";
  $("#saved").textContent = doing;
  $("#approve").disabled = true; // An approval is of what the page shows, which is about to change.
  queue = queue.then(async () => {
    try {
      latest = await json(path, body);
    } catch (error) {
      refusal = `${path === "approval" ? "Not approved" : "Not saved"}. ${error.message}`;
    }
    if (--waiting) return;
    $("#saved").textContent = refusal ? "" : `${done} ${latest.undone ?? ""}`;
    showLatest($("#saved").textContent);
  });
}

function poll() {
  queue = queue.then(async () => {
    try {
      latest = await json("state");
      refusal = refusal.replace(NO_ANSWER, "The server was down and is back now, so try again.");
      if (latest.version !== state.version && !waiting) {
        $("#saved").textContent = `${state.file} was changed elsewhere. The page now shows those changes.`;
      }
      if (JSON.stringify(latest) !== JSON.stringify(state) && !waiting) showLatest();
      showTrouble(refusal || latest.problem);
    } catch (error) {
      showTrouble(refusal || error.message);
    }
    setTimeout(poll, POLL_MS);
  });
}

function showLatest(said = "") {
  if (latest.edition !== state.edition) {
    sessionStorage.setItem("news", `${refusal || said} A build has changed the passages, so the page was reloaded.`);
    return location.reload();
  }
  setState(latest);
  showTrouble(refusal || state.problem);
  $("#saved").textContent ||= sessionStorage.getItem("news") ?? "";
  sessionStorage.removeItem("news");
  $("#undo").disabled = !state.undoable;
  $("#approve").disabled = state.approved || !passages.some((passage) => passage.kept);
  $("#approve").textContent = state.approved ? "Approved" : "Approve the dataset";
  showBooks();
  showPassages();
}

function startEditing() {
  $("#undo").onclick = () => change("undo", {}, "Undoing…", `Undone in ${state.file}.`);
  $("#approve").onclick = () => {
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
