// The landing page's live model: read what is typed, and show predictions and attention.

(async () => {
  const CHOICES = 5;
  const SUGGESTION = 16; // characters at most. The rest of the model's context holds the text.
  const PLAIN = { "‘": "'", "’": "'", "“": '"', "”": '"' }; // phones curl quotes as they are typed

  const root = document.querySelector(".tf-landing");
  const part = (name) => root.querySelector(`.tf-landing-${name}`);
  const input = root.querySelector("textarea");
  const note = root.querySelector("#tf-landing-note");
  const acceptButton = part("suggestion").querySelector("button");

  const percent = (share) => (share < 0.005 ? "<1%" : share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`);
  const nameOf = (character) => (character === " " ? "space" : character);
  const argmax = (values) => values.indexOf(Math.max(...values));

  function element(tag, properties = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function showLive(live) {
    part("live").hidden = !live;
    part("absent").hidden = live;
  }

  if (location.protocol === "file:") return; // a page may not fetch files from a disk
  showLive(true);
  let model, segmenter;
  try {
    segmenter = new Intl.Segmenter();
    const response = await fetch(root.dataset.weights, { signal: AbortSignal.timeout(60_000) });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    model = new LandingModel(await response.arrayBuffer());
  } catch (error) {
    part("absent").textContent = `This page's small transformer did not load (${error.message}). Reload to try again.`;
    return showLive(false);
  }

  // The text's last characters, as a reader counts them: an emoji is one. An unknown one has id -1.
  function lastCharacters(text) {
    const segments = segmenter.segment(text);
    const characters = [];
    for (let end = text.length; end > 0 && characters.length < model.context - SUGGESTION; ) {
      const { segment, index } = segments.containing(end - 1);
      const plain = /^\s+$/.test(segment) ? " " : (PLAIN[segment] ?? segment.toLowerCase());
      characters.unshift({ typed: segment, index, id: [...model.characters].indexOf(plain) });
      end = index;
    }
    return characters;
  }

  // The likeliest character, again and again, up to the end of the last whole word or a sentence.
  function suggest(probabilities, cache) {
    let text = "";
    while (text.length < SUGGESTION && !/[.?]$/.test(text)) {
      const id = argmax(probabilities);
      text += model.characters[id];
      ({ probabilities } = model.step(id, cache));
    }
    return /[.?]$/.test(text) ? text : text.replace(/(\S) +\S*$/, "$1");
  }

  function read(text) {
    const characters = lastCharacters(text);
    const known = characters.filter(({ id }) => id >= 0);
    const cache = model.newCache();
    const steps = known.map(({ id }) => model.step(id, cache));
    const last = steps.at(-1);
    return { characters, known, steps, last, suggestion: last ? suggest(last.probabilities, cache) : "" };
  }

  let reading = read(input.value);
  let speaking;

  const choices = Array.from({ length: CHOICES }, () => {
    const [label, bar, share] = [element("span"), element("i"), element("span")];
    const button = element("button", { type: "button", onclick: () => append(button.value) }, label, bar, " ", share);
    part("next").append(button);
    return { button, label, bar, share };
  });

  const heads = Array.from({ length: model.layers * model.heads }, (_, i) => {
    const [block, head] = [Math.floor(i / model.heads), i % model.heads];
    const name = `Block ${block + 1}, head ${head + 1}`;
    const radio = element("input", { type: "radio", name: "tf-landing-head", onchange: showAttention });
    const canvas = element("canvas");
    radio.setAttribute("aria-label", name);
    part("heads").querySelector("div").append(element("label", { title: name }, radio, canvas));
    return { name, radio, canvas, sharesIn: (step) => step.attention[block][head] };
  });

  function showChoices() {
    const ranked = (reading.last?.probabilities ?? [])
      .map((probability, id) => ({ probability, character: model.characters[id] }))
      .sort((a, b) => b.probability - a.probability);
    choices.forEach(({ button, label, bar, share }, rank) => {
      const { probability = 0, character = "" } = ranked[rank] ?? {};
      button.value = character;
      button.disabled = !character;
      label.textContent = nameOf(character);
      share.textContent = character && percent(probability);
      bar.style.setProperty("--share", probability);
    });
  }

  // A row for each character, and in it a square for each one that it may attend to.
  function drawMap({ canvas, sharesIn }) {
    const size = (canvas.width = canvas.height = reading.steps.length || 1);
    const pen = canvas.getContext("2d", { willReadFrequently: true });
    pen.fillStyle = getComputedStyle(root).getPropertyValue("--tf-attention");
    pen.fillRect(0, 0, size, size);
    const image = pen.getImageData(0, 0, size, size);
    for (let query = 0; query < size; query++) {
      const shares = reading.last ? sharesIn(reading.steps[query]) : [];
      for (let key = 0; key < size; key++) {
        // A pixel's fourth byte is its opacity. The square root lets the small shares show.
        image.data[4 * (query * size + key) + 3] = 255 * Math.sqrt(shares[key] ?? 0);
      }
    }
    pen.putImageData(image, 0, 0);
  }

  // The marks lie under the text box, on a copy of its text that wraps in the same places.
  function showAttention() {
    const { characters, known, last, suggestion } = reading;
    const head = heads.find(({ radio }) => radio.checked);
    const shares = last ? head.sharesIn(last) : [];
    const most = argmax(shares);
    const marks = characters.map((character) => {
      const mark = element("span", { className: character.id < 0 ? "tf-unknown" : "tf-read" }, character.typed);
      if (character.id >= 0) mark.style.setProperty("--share", shares[known.indexOf(character)] / shares[most]);
      return mark;
    });
    const unread = input.value.slice(0, characters[0]?.index);
    const ghost = element("span", { className: "tf-ghost" }, suggestion || " ");
    part("marks").replaceChildren(unread, ...marks, element("wbr"), ghost);

    let sentence = "Each square shows one head's attention, once there is a text.";
    if (last) {
      const back = known.length - 1 - most;
      const target = back ? `“${nameOf(model.characters[known[most].id])}”, ${back} back` : "itself";
      sentence = `${head.name}, in blue above: the last character attends most to ${target} (${percent(shares[most])}).`;
    }
    root.querySelector("#tf-landing-attends").textContent = sentence;
  }

  function caveats({ characters, known }) {
    if (!characters.length) return "Type something: it needs a character to start from.";
    const unknown = [...new Set(characters.filter(({ id }) => id < 0).map(({ typed }) => typed))];
    const listed = `${unknown.slice(0, 4).join(" ")}${unknown.length > 4 ? " and others" : ""}`;
    return [
      characters[0].index > 0 && `It reads only the last ${characters.length} characters.`,
      unknown.length > 0 && `It skips what it has never seen: ${listed}`,
      !known.length && "(which leaves nothing to read)",
    ].filter(Boolean).join(" ");
  }

  function show() {
    showChoices();
    showAttention();
    heads.forEach(drawMap);
    acceptButton.disabled = !reading.suggestion;
    const said = caveats(reading);
    if (note.textContent !== said) note.textContent = said; // or a screen reader would repeat it
    if (input.selectionEnd === input.value.length) part("box").scrollTop = part("box").scrollHeight;
  }

  function update() {
    reading = read(input.value);
    show();
    clearTimeout(speaking); // a screen reader hears the suggestion once the typing pauses
    speaking = setTimeout(() => (part("spoken").textContent = reading.suggestion && `Suggestion: ${reading.suggestion}`), 800);
  }

  function append(text) {
    input.setSelectionRange(input.value.length, input.value.length);
    // Only execCommand can be undone, but it needs the focus, which a button should keep.
    if (document.activeElement === input && document.execCommand("insertText", false, text)) return;
    input.value += text;
    update();
  }

  input.addEventListener("input", update);
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (reading.suggestion) append(reading.suggestion);
  });
  acceptButton.addEventListener("click", () => append(reading.suggestion));

  heads.at(-1).radio.checked = true; // it looks furthest back, and so has the most to show
  root.style.setProperty("--heads", model.heads);
  input.setSelectionRange(input.value.length, input.value.length);
  show();
  root.dataset.ready = "";
})();
