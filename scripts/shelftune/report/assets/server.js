// Decisions on the page of `shelftune review`. The switches show only what the server has saved.

const POLL_MS = 2000;
const NO_ANSWER = "The server does not answer. Start shelftune review again, and this page goes on.";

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
  const refusal = await response.json().catch(() => null);
  throw new Error(refusal?.error?.message ?? `The server answered with status ${response.status}.`);
}

class Server {
  #queue = Promise.resolve(); // Requests go one at a time, so that changes keep their order.
  #waiting = 0;
  #refusal = ""; // Why the last change failed. It stays until the next one.

  constructor(setup, show) {
    Object.assign(this, { setup, show, state: setup.state, locked: false });
  }

  start() {
    element("approve").onclick = () => {
      const { edition, version } = this.state;
      this.#change("approval", { edition, version }, "Building the dataset…", "Approved. Build again to train on it.");
    };
    addEventListener("beforeunload", (event) => this.#waiting && event.preventDefault());
    this.#take(this.state);
    this.#poll();
  }

  canReset(scope) {
    return scope.target ? decided.has(keyOn(scope, "keep")) : scope.passages.every((each) => each.curated);
  }

  decide(lines) {
    this.#change("decisions", { lines }, "Saving…", `Saved in ${this.setup.filename}.`);
  }

  undo() {
    this.#change("undo", {}, "Undoing…", `Undone in ${this.setup.filename}.`);
  }

  #change(path, body, doing, done) {
    if (!this.#waiting++) this.#refusal = "";
    element("saved").textContent = doing;
    this.#queue = this.#queue.then(async () => {
      try {
        this.state = await (await request(path, body)).json();
      } catch (error) {
        this.#refusal = `${path === "approval" ? "Not approved" : "Not saved"}. ${error.message}`;
      }
      if (--this.#waiting) return;
      element("saved").textContent = this.#refusal ? "" : done;
      this.#take(this.state);
    });
  }

  #poll() {
    this.#queue = this.#queue.then(async () => {
      try {
        const state = await (await request("state")).json();
        this.#refusal = this.#refusal.replace(NO_ANSWER, "The server was away. It is back, so try again.");
        if (state.version !== this.state.version) {
          element("saved").textContent = `${this.setup.filename} was changed elsewhere. The page shows it as it is now.`;
        }
        const changed = JSON.stringify(state) !== JSON.stringify(this.state);
        if (changed && !this.#waiting) this.#take(state);
        tell(this.#refusal || state.problem);
      } catch (error) {
        tell(this.#refusal || error.message);
      }
      setTimeout(() => this.#poll(), POLL_MS);
    });
  }

  #take(state) {
    if (state.edition !== this.setup.state.edition) {
      sessionStorage.setItem("news", `${this.#refusal} A build has changed the passages, so the page was loaded again.`);
      return location.reload();
    }
    this.state = this.setup.state = state;
    take(state);
    tell(this.#refusal || state.problem);
    element("saved").textContent ||= sessionStorage.getItem("news") ?? "";
    sessionStorage.removeItem("news");
    element("undo").disabled = !state.undoable;
    element("approve").disabled = state.approved || !passages.some((passage) => passage.kept);
    element("approve").textContent = state.approved ? "Approved" : "Approve the dataset";
    this.show();
  }
}
