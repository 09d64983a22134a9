// A model's files: fetched from the hub, and kept in IndexedDB. See docs/your-model.md.

(() => {
  const PIECE = 8 * 2 ** 20; // a download that is cut short goes on from its last whole piece
  const MAX_SILENT_SECONDS = 60;
  const hub = new URL(tfcourse.models.hub, tfcourse.address("../"));
  const SAFE = "Your answers are safe.";

  const megabytes = (bytes) => `${Math.ceil(bytes / 1e6)} MB`;
  const size = (model) => Object.values(model.files).reduce((sum, bytes) => sum + bytes, 0);
  const under = (...key) => IDBKeyRange.bound(key, [...key, []]);
  const refusal = (words) => Object.assign(new Error(words), { explained: true });

  async function withStore(mode, action) {
    let database;
    try {
      database = await new Promise((resolve, reject) => {
        const opening = indexedDB.open("tfcourse-models", 1);
        opening.onupgradeneeded = () => opening.result.createObjectStore("pieces");
        opening.onsuccess = () => resolve(opening.result);
        opening.onerror = () => reject(opening.error);
      });
      return await new Promise((resolve, reject) => {
        const transaction = database.transaction("pieces", mode);
        const request = action(transaction.objectStore("pieces"));
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = () => reject(transaction.error);
      });
    } catch (error) {
      throw refusal(
        `This browser's storage is full, or is blocked as in some private windows (${error?.name}). ` +
          `Delete another model, free some disk space, or use an ordinary window. ${SAFE}`,
      );
    } finally {
      database?.close();
    }
  }

  // The start of a file, up to the first piece that is missing.
  async function held({ name, revision }, file) {
    const pieces = await withStore("readonly", (store) => store.getAll(under(name, revision, file)));
    const gap = pieces.findIndex(({ start }, index) => start !== index * PIECE);
    return new Blob(pieces.slice(0, gap < 0 ? undefined : gap).map(({ blob }) => blob));
  }

  // `blobs` is null unless every file is whole. `stored` counts other revisions too.
  async function kept(model) {
    const files = await Promise.all(Object.keys(model.files).map(async (file) => [file, await held(model, file)]));
    const pieces = await withStore("readonly", (store) => store.getAll(under(model.name)));
    return {
      bytes: files.reduce((sum, [, blob]) => sum + blob.size, 0),
      stored: pieces.reduce((sum, { blob }) => sum + blob.size, 0),
      blobs: files.every(([file, blob]) => blob.size === model.files[file]) ? Object.fromEntries(files) : null,
    };
  }

  const remove = (...key) => withStore("readwrite", (store) => store.delete(under(...key)));

  function explainStatus(status, file) {
    if (status === 429) return `${hub.host} has had too many requests from your network (429). Wait five minutes, and try again.`;
    if (status >= 500) return `${hub.host} is having trouble (${status}). Try again in a while.`;
    return `${hub.host} would not give ${file} (${status}). Tell whoever publishes this site.`;
  }

  // Each chunk overwrites the last. New buffers would await the garbage collector while the model opens.
  async function* chunksOf(body) {
    let reader;
    try {
      reader = body.getReader({ mode: "byob" });
    } catch {
      reader = body.getReader(); // it ignores the buffer that it is given
    }
    for (let buffer = new ArrayBuffer(2 ** 20); ; ) {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return;
      yield value;
      buffer = value.buffer;
    }
  }

  async function fetchFile(model, file, signal, onBytes) {
    const { name, revision } = model;
    const length = model.files[file];
    let start = (await held(model, file)).size;
    if (start === length) return onBytes(length);
    const address = new URL(`${name}/resolve/${revision}/${file}`, hub);
    const headers = start ? { Range: `bytes=${start}-` } : {};
    const response = await fetch(address, { signal, headers, cache: "no-store", credentials: "omit", referrerPolicy: "no-referrer" });
    if (!response.ok) throw refusal(explainStatus(response.status, file));
    if (response.status !== 206) start = 0; // this server sends only whole files

    async function refuseOther() {
      await remove(name, revision, file);
      throw refusal(`What ${hub.host} sent is not the model's ${file}. Does this network want you to log in first?`);
    }
    const isPage = response.headers.get("Content-Type")?.startsWith("text/html");
    if (isPage) await refuseOther();
    const piece = new Uint8Array(PIECE);
    let filled = 0;
    onBytes(start);
    for await (let chunk of chunksOf(response.body)) {
      if (start + filled + chunk.length > length) await refuseOther();
      while (chunk.length) {
        const fitting = chunk.subarray(0, PIECE - filled);
        piece.set(fitting, filled);
        [chunk, filled] = [chunk.subarray(fitting.length), filled + fitting.length];
        if (filled < PIECE && start + filled < length) break;
        const blob = new Blob([piece.subarray(0, filled)]);
        await withStore("readwrite", (store) => store.put({ start, blob }, [name, revision, file, start]));
        [start, filled] = [start + filled, 0];
      }
      onBytes(start + filled);
    }
    if (start < length) throw new Error("cut short");
  }

  // Rejects with words for the reader, unless `signal` was aborted.
  async function download(model, signal, onBytes) {
    const { bytes, stored } = await kept(model);
    if (stored > bytes && !bytes) await remove(model.name); // an older revision
    const { quota = Infinity, usage = 0 } = (await navigator.storage?.estimate?.().catch(() => {})) ?? {};
    if (quota - usage < size(model) - bytes) {
      throw refusal(
        `This browser's storage is too full: ${model.title} needs ${megabytes(size(model) - bytes)}, and there is ` +
          `room for ${megabytes(Math.max(quota - usage, 0))}. Delete another model, or free some disk space. ${SAFE}`,
      );
    }
    // A browser that runs short of disk erases whole sites, answers and all, unless they ask.
    navigator.storage?.persist?.().catch(() => {});
    const own = new AbortController();
    const abort = () => own.abort();
    signal.addEventListener("abort", abort);
    let [before, timer, began] = [0, undefined, false];
    const wait = () => (clearTimeout(timer), (timer = setTimeout(abort, MAX_SILENT_SECONDS * 1000)));
    try {
      for (const [file, length] of Object.entries(model.files)) {
        signal.throwIfAborted();
        wait();
        await fetchFile(model, file, own.signal, (count) => (wait(), (began ||= count < length), onBytes(before + count)));
        before += length;
      }
    } catch (error) {
      if (error.explained || signal.aborted) throw error;
      if (!navigator.onLine) throw refusal("You are offline. Try again once you are connected: what has arrived is kept.");
      if (began) throw refusal("The download was cut short. Try again, and it will go on from where it stopped.");
      throw refusal(`${hub.host} could not be reached. Check your connection, or whether this network blocks it, and try again.`);
    } finally {
      clearTimeout(timer);
      abort();
    }
  }

  tfcourse.modelFiles = { host: hub.host, megabytes, size, kept, download, remove: (model) => remove(model.name) };
})();
