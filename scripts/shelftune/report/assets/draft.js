// Decisions on a static page. The browser keeps them until the curation file has them.

class Draft {
  #name = `shelftune:${location.pathname}`;
  #steps = []; // Each is the lines of one change.
  #downloaded = 0; // How many of the steps the last download held.
  #lines = new Map();
  #stored = true;

  constructor(setup, show) {
    Object.assign(this, { setup, show });
    this.locked = document.documentElement.dataset.current !== "1";
  }

  start() {
    if (this.locked) {
      tell(`${this.setup.filename} has changed since this page was made, so its switches are off. Use shelftune review, or finish a build.`);
      return this.show();
    }
    element("download").disabled = false;
    element("download").onclick = () => this.#download();
    addEventListener("storage", (event) => event.key === this.#name && this.#recall());
    addEventListener("beforeunload", (event) => {
      if (!this.#stored && this.#steps.length > this.#downloaded) event.preventDefault();
    });
    this.#recall();
  }

  canReset(scope) {
    return this.#lines.has(keyOn(scope, "keep"));
  }

  decide(lines) {
    // A passage that is switched back needs no line.
    const before = new Map(passages.map((each) => [`${books[each.book].cell}\n${each.id}`, each.beneath]));
    const isBack = (line) => this.#lines.has(keyOf(line)) && before.get(`${line.book}\n${line.id}`) === line.decision;
    this.#steps.push(lines.map((line) => (isBack(line) ? { ...line, decision: "automatic" } : line)));
    this.#store();
  }

  undo() {
    this.#steps.pop();
    this.#downloaded = Math.min(this.#downloaded, this.#steps.length);
    this.#store();
  }

  #recall() {
    try {
      const { version, steps = [], downloaded = 0 } = JSON.parse(localStorage.getItem(this.#name)) ?? {};
      // If the file has changed since, what was downloaded is in it, or was overruled there.
      const same = version === this.setup.curation.version;
      this.#steps = same ? steps : steps.slice(downloaded);
      this.#downloaded = same ? downloaded : 0;
    } catch {
      this.#stored = false;
    }
    this.#apply();
  }

  #store() {
    const draft = { version: this.setup.curation.version, steps: this.#steps, downloaded: this.#downloaded };
    try {
      localStorage.setItem(this.#name, JSON.stringify(draft));
      this.#stored = true;
    } catch {
      this.#stored = false; // Storage is off, or full.
    }
    this.#apply();
  }

  // As the select stage will: the narrowest line wins, and of two alike the later.
  #apply() {
    take(this.setup.state);
    this.#lines.clear();
    for (const line of this.#steps.flat()) {
      this.#lines.delete(keyOf(line));
      if (line.decision !== "automatic") this.#lines.set(keyOf(line), line);
    }
    for (const [key, line] of this.#lines) decided.set(key, line.decision);
    const own = (key) => this.#lines.get(key)?.decision;
    const set = (passage, decision) => Object.assign(passage, { kept: decision === "keep", curated: true });
    for (const scope of scopes()) {
      const decision = own(keyOn(scope, "keep"));
      for (const passage of decision ? scope.passages : []) {
        const reached = decision === "drop" || passage.spared < scope.level;
        if (reached && passage.narrowness <= scope.narrowness) set(passage, decision);
      }
      if (own(keyOn(scope, "first"))) for (const passage of scope.passages) passage.first = false;
      if (decided.get(keyOn(scope, "first")) === "first") for (const passage of scope.passages) passage.first = true;
    }
    for (const passage of passages) {
      passage.beneath = passage.kept ? "keep" : "drop";
      if (!this.#lines.size) continue;
      const [decision, order] = ["keep", "first"].map((kind) => own(keyOf(lineOn(passage, kind))));
      if (decision) set(passage, decision);
      if (order) passage.first = order === "first";
    }
    element("undo").disabled = !this.#steps.length;
    element("saved").textContent = this.#status();
    this.show();
  }

  #status() {
    if (!this.#lines.size) return "";
    if (this.#steps.length === this.#downloaded) return "Downloaded. Save it in the working folder, and build.";
    const kept = this.#stored ? "" : " The browser cannot keep them over a reload.";
    return `${counted(this.#lines.size, "decision")} to download.${kept}`;
  }

  #download() {
    const file = new Blob([curationFile(this.setup.curation, this.#lines)], { type: "text/csv" });
    make("a", { href: URL.createObjectURL(file), download: this.setup.filename }).click();
    this.#downloaded = this.#steps.length;
    this.#store();
  }
}
