// Gives try-it cells and NumPy exercises their buttons, and shows what they produce.

(() => {
  const { element, python, settings, storage } = tfcourse;
  const cells = [];
  let running = null;

  function refreshButtons() {
    const megabytes = Math.round(settings.python.bytes / 1e6);
    for (const cell of cells) {
      const verb = cell.exercise ? "Run and check" : "Run";
      cell.run.textContent = python.downloaded ? verb : `${verb} (downloads Python, ${megabytes} MB)`;
      cell.run.ariaDisabled = String(running !== null); // not `disabled`, which would drop the focus
      cell.stop.disabled = running !== cell;
    }
  }

  function button(textContent, onclick, className = "") {
    return element("button", { type: "button", textContent, onclick, className });
  }

  const savedAnswers = () =>
    Object.fromEntries(storage.answers().map(([id, saved]) => [id.slice("answer-".length), saved.code]));

  function withVerdict(saved, reply, answers) {
    const status = reply.status === "not attempted" ? "edited" : (reply.status ?? "wrong");
    const met = [...new Set([...(saved.met ?? []), ...(reply.mistakes ?? [])])];
    const used = Object.fromEntries((status === "passed" ? reply.used : []).map((name) => [name, answers[name]]));
    return { ...saved, status, mistake: reply.mistake ?? null, met, used };
  }

  // An answer that failed only through another passes once that is mended, as its download would.
  async function checkAgain(exercises) {
    for (const exercise of exercises) {
      const [id, answers] = [`answer-${exercise}`, savedAnswers()];
      if (storage.get(id)?.status !== "wrong") continue;
      const reply = await python.run([answers[exercise], exercise, JSON.stringify(answers)], () => {});
      if (!("printed" in reply)) return;
      if (reply.status !== "passed" || storage.get(id)?.code !== answers[exercise]) continue;
      storage.set(id, withVerdict(storage.get(id), reply, answers));
      cells.find((cell) => cell.id === id)?.restore();
    }
  }

  class Cell {
    constructor(container) {
      this.id = container.id;
      this.exercise = this.id.startsWith("answer-") ? this.id.slice("answer-".length) : "";
      const input = container.querySelector(".cell_input");
      this.original = input.querySelector("pre").textContent.trimEnd();
      this.code = this.original;
      this.built = container.querySelector(".cell_output") ?? element("div");
      this.output = element("div", { className: "tf-output", ariaLive: "polite" });
      this.note = element("p", { className: "tf-note" });
      this.run = button("", () => this.execute(), "tf-run");
      this.stop = button("Stop", python.stop);
      this.reset = button("Reset", () => this.toggleReset());
      this.toolbar = element("div", { className: "tf-toolbar" }, this.run, this.stop, this.reset);
      input.after(this.toolbar, this.output);
      container.append(this.note);
      // A page opened as a file cannot load the editor, and its Run button says why.
      if (location.protocol !== "file:") this.becomeEditable(input);
    }

    async becomeEditable(input) {
      try {
        this.editor = await tfcourse.makeEditor(this.original, {
          onChange: (code) => this.edited(code),
          onRun: () => this.execute(),
          onLeave: () => this.run.focus(),
        });
      } catch {
        this.note.textContent = "The editor could not be downloaded. Reload the page to try again.";
        return;
      }
      input.replaceChildren(this.editor.element);
      for (const [label, back] of [["Indent", false], ["Unindent", true]]) {
        const key = button(label, () => this.editor.indent(back));
        key.onpointerdown = (event) => event.preventDefault(); // keep the caret where it is
        this.toolbar.append(key);
      }
      this.restore();
    }

    restore() {
      const saved = storage.get(this.id);
      this.code = saved?.code ?? this.original;
      this.editor?.show(this.code);
      const verdict = { passed: "✓ You have solved this.", wrong: "✗ Your last check failed." };
      const text = verdict[saved?.status] ?? "Your edit is restored. Run it to see its output.";
      this.output.replaceChildren(...(saved ? [element("p", { textContent: text })] : []));
      this.built.hidden = Boolean(saved);
    }

    edited(code) {
      if (code.trimEnd() === this.code.trimEnd()) return;
      this.code = code;
      this.beforeReset = null;
      this.reset.textContent = "Reset";
      // An untouched cell is not stored, so that a new edition can improve it.
      const met = storage.get(this.id)?.met;
      const untouched = code.trimEnd() === this.original;
      this.save(untouched ? null : { code, edited: Date.now(), status: "edited", met });
    }

    save(entry) {
      storage.set(this.id, entry);
      const refused = storage.refused(this.id);
      const warning = refused
        ? "This browser's storage is blocked or full, so this edit will be lost when you leave. "
        : "Saved in this browser, which may erase it after a week away. ";
      const keep = button("Download your answers", storage.download);
      this.note.replaceChildren(...(entry && (refused || this.exercise) ? [warning, keep] : []));
    }

    toggleReset() {
      const undone = this.beforeReset;
      this.beforeReset = undone ? null : storage.get(this.id);
      this.save(undone ?? null);
      this.restore();
      this.reset.textContent = this.beforeReset ? "Undo reset" : "Reset";
    }

    async execute() {
      if (running) return;
      running = this;
      refreshButtons();
      const code = this.code;
      const answers = savedAnswers();
      const request = [code, this.exercise, JSON.stringify(answers)];
      const bar = element("progress", { ariaLabel: "Loading Python" });
      const loading = element("p", {}, "Loading Python ", bar);
      const reply = await python.run(request, (share) => {
        if (share === null) return this.output.replaceChildren(element("p", {}, "Running…"));
        bar.value = share;
        if (!loading.isConnected) this.output.replaceChildren(loading);
      });
      const saved = storage.get(this.id);
      if (this.exercise && "printed" in reply && saved?.code === code) this.save(withVerdict(saved, reply, answers));
      await checkAgain(reply.dependents ?? []);
      running = null;
      refreshButtons();
      this.show(reply);
    }

    show({ printed, text, html, error }) {
      const plain = (textContent, className) => element("pre", { textContent, className, tabIndex: 0 });
      const parts = [
        printed && plain(printed, "tf-printed"),
        text && plain(text, "tf-printed"),
        html && element("div", { innerHTML: html }),
        error && plain(error, "tf-error"),
      ].filter(Boolean);
      this.output.replaceChildren(...(parts.length ? parts : ["It ran, and printed nothing."]));
      this.built.hidden = true;
    }
  }

  function pointToNotebook(container) {
    const chapter = location.pathname.split("/").pop().replace(/\.html$/, "");
    const link = (textContent, href) => element("a", { textContent, href });
    const online = Object.entries(settings.notebooks).flatMap(([name, folder]) => [
      link(`on ${name}`, `${folder}${chapter}.ipynb`),
      " or ",
    ]);
    const local = link("on your own computer", tfcourse.address("../chapters/setup.html"));
    const words = "This exercise needs PyTorch, which a web page cannot run. Open the notebook ";
    container.querySelector(".cell_output")?.remove();
    container.append(element("p", { className: "tf-note" }, words, ...online, local, "."));
  }

  document.querySelectorAll(".tf-live").forEach((container) => cells.push(new Cell(container)));
  document.querySelectorAll(".tf-torch").forEach(pointToNotebook);
  refreshButtons();
  // Follow edits made in another tab, so that typing here never overwrites newer work.
  addEventListener("storage", ({ key }) => cells.find(({ id }) => key === `tfcourse:${id}`)?.restore());

  if (cells.length && storage.undownloaded()) {
    const words = "You have answers that exist only in this browser, which may erase them. ";
    const reminder = element("p", { className: "tf-note tf-reminder" }, words);
    reminder.append(button("Download your answers", () => (storage.download(), reminder.remove())));
    document.querySelector("article h1").after(reminder);
  }
})();
