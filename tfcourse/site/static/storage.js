// A learner's edits: in the browser's storage, and as one answer file. See docs/page.md.

(() => {
  const FORMAT = 1;
  const PREFIX = "tfcourse:";
  const DOWNLOADED = "tfcourse-downloaded";
  const BEFORE_RESET = "tfcourse-reset:";
  const ID = /^(answer-\w+|try-[\w-]+)$/;
  const STATUSES = ["edited", "wrong", "passed"];
  const HEADING = /^# %% tfcourse (\S+) (\S+) (passed|wrong|edited)((?: [\w-]+)*)$/;
  const unstored = new Map(); // what the browser refused, kept until the page closes
  const reset = new Map();

  function attempt(action, otherwise = null) {
    try {
      return action();
    } catch {
      return otherwise;
    }
  }

  const raw = (id) => attempt(() => JSON.parse(localStorage.getItem(PREFIX + id)));

  // Anything on this origin may have written here. Code is kept, whatever is wrong beside it.
  function sound(entry) {
    if (entry?.format !== FORMAT || typeof entry.code !== "string") return null;
    const isWord = (each) => typeof each === "string" && /^[\w-]+$/.test(each);
    const used = Object.entries(entry.used ?? {}).filter(([name, code]) => /^[a-z]\w*$/i.test(name) && typeof code === "string");
    return {
      ...entry,
      edited: new Date(entry.edited).getTime() || 0,
      status: STATUSES.includes(entry.status) ? entry.status : "edited",
      met: Array.isArray(entry.met) ? entry.met.filter(isWord) : [],
      used: Object.fromEntries(used),
    };
  }

  const get = (id) => (ID.test(id) ? sound(unstored.has(id) ? unstored.get(id) : raw(id)) : null);

  // What Reset took away, so that it can be brought back even after a reload.
  const beforeReset = (id) =>
    sound(reset.has(id) ? reset.get(id) : attempt(() => JSON.parse(localStorage.getItem(BEFORE_RESET + id))));

  function setBeforeReset(id, entry) {
    reset.set(id, entry);
    const key = BEFORE_RESET + id;
    attempt(() => (entry ? localStorage.setItem(key, JSON.stringify(entry)) : localStorage.removeItem(key)));
  }

  // One key for each cell, so that two tabs cannot overwrite each other's other cells.
  function set(id, fields) {
    const entry = fields && { format: FORMAT, ...fields };
    const stored = attempt(() => {
      if (raw(id)?.format > FORMAT) return false; // a later edition's work
      if (entry) localStorage.setItem(PREFIX + id, JSON.stringify(entry));
      else localStorage.removeItem(PREFIX + id);
      return true;
    });
    if (stored) unstored.delete(id);
    else unstored.set(id, entry);
    if (id.startsWith("answer-")) dispatchEvent(new CustomEvent("tfcourse:answers", { detail: { id } }));
  }

  function all() {
    const keys = attempt(() => Object.keys(localStorage), []);
    const ids = keys.filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
    return [...new Set([...ids, ...unstored.keys()])].sort().map((id) => [id, get(id)]).filter(([, entry]) => entry);
  }

  const answers = () => all().filter(([id]) => id.startsWith("answer-"));

  // An answer keeps its pass if one that it called is changed afterwards. No code means no change.
  function withUsed([id, entry]) {
    const used = Object.entries(entry.used).map(([other, then]) => [
      `${id.replace("answer-", "used-")}-${other}`,
      { ...entry, met: [], code: then === get(`answer-${other}`)?.code ? "" : then },
    ]);
    return [[id, entry], ...used];
  }

  function toFile() {
    const sections = all().flatMap(withUsed).map(([id, { code, edited, status, met }]) => {
      // Try-it cells travel as comments, so that running the file defines only answers.
      // A heading that was pasted into an answer must not start a section.
      const body = id.startsWith("answer-") ? code.replace(/^# %% tfcourse /gm, "# tfcourse ") : code.replace(/^/gm, "#| ");
      const heading = [id, new Date(edited).toISOString(), status, ...met].join(" ");
      return `# %% tfcourse ${heading}\n${body}\n`;
    });
    return [`# tfcourse answers, format ${FORMAT}\nimport tfcourse\n`, ...sections].join("\n");
  }

  function decode(bytes) {
    const marked = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
    const strict = () => new TextDecoder(marked ?? "utf-8", { fatal: true }).decode(bytes);
    return attempt(strict) ?? new TextDecoder("windows-1252").decode(bytes);
  }

  function parse(text) {
    const format = text.match(/^# tfcourse answers, format (\d+)/m)?.[1];
    if (!format) throw new Error("This is not an answer file downloaded from this course.");
    if (Number(format) > FORMAT) throw new Error("This file is from a later edition of the course.");
    const sections = [];
    for (const line of text.split(/\r*\n|\r/)) {
      const [, id, time, status, named] = line.trimEnd().match(HEADING) ?? [];
      if (id) sections.push({ id, edited: Date.parse(time) || 0, status, met: named.split(" ").slice(1), lines: [] });
      else sections.at(-1)?.lines.push(line);
    }
    return sections;
  }

  // A check does not change an answer's date, so the same code may have got further elsewhere.
  function later(ours, theirs) {
    if (!ours) return theirs;
    if (ours.code.trimEnd() !== theirs.code) return theirs.edited > ours.edited ? theirs : ours;
    const further = STATUSES.indexOf(theirs.status) > STATUSES.indexOf(ours.status);
    if (!further && theirs.edited <= ours.edited) return ours;
    const met = [...new Set([...ours.met, ...theirs.met])];
    return { ...(further ? theirs : ours), met, edited: Math.max(ours.edited, theirs.edited) };
  }

  // Takes a cell from the file only if it is newer than this browser's.
  function merge(bytes) {
    const counts = { loaded: 0, kept: 0 };
    const sections = parse(decode(bytes));
    const codeOf = (wanted) => {
      const body = sections.findLast(({ id }) => id === wanted)?.lines.join("\n").trimEnd() ?? "";
      return wanted.startsWith("answer-") ? body : body.replace(/^#\| ?/gm, "");
    };
    for (const { id, edited, status, met } of sections.filter(({ id }) => ID.test(id))) {
      const prefix = `${id.replace("answer-", "used-")}-`;
      const others = id.startsWith("answer-") ? sections.filter((each) => each.id.startsWith(prefix)) : [];
      const names = others.map((each) => each.id.slice(prefix.length));
      const used = Object.fromEntries(names.map((name) => [name, codeOf(prefix + name) || codeOf(`answer-${name}`)]));
      const ours = get(id);
      const chosen = later(ours, { code: codeOf(id), edited, status, met, used });
      if (chosen !== ours) set(id, chosen);
      counts[chosen === ours ? "kept" : "loaded"] += 1;
    }
    return counts;
  }

  function download() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([toFile()], { type: "text/x-python" }));
    link.download = "tfcourse-answers.py";
    link.click();
    attempt(() => localStorage.setItem(DOWNLOADED, Date.now()));
  }

  function undownloaded() {
    const last = Number(attempt(() => localStorage.getItem(DOWNLOADED)));
    return answers().filter(([, { edited }]) => edited > last).length;
  }

  const refused = (id) => (id ? unstored.has(id) : unstored.size > 0);
  tfcourse.storage = { get, set, answers, merge, download, undownloaded, refused, beforeReset, setBeforeReset };
})();
