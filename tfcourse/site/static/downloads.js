// Fetches the site's large files, whatever content types its server gives them.

(() => {
  const here = document.currentScript.src;
  const CACHE = `tfcourse-python ${new URL(".", here).pathname}`;

  tfcourse.address = (path) => new URL(path, here).href;

  // Rejects with an error whose `kind` is "missing" if the server is at fault, or else "network".
  async function download(address, { signal, onBytes = () => {} } = {}) {
    const fail = (kind, words) => Promise.reject(Object.assign(new Error(`${address} ${words}`), { kind }));
    const lost = (error) => fail("network", `failed: ${error.message}`);
    const response = await fetch(address, { signal }).catch(lost);
    if (!response.ok) return fail("missing", `gave status ${response.status}`);
    const chunks = [];
    const write = (chunk) => (chunks.push(chunk), onBytes(chunk.length));
    await response.body.pipeTo(new WritableStream({ write })).catch(lost);
    const start = new TextDecoder().decode(chunks[0]?.slice(0, 100));
    return /^\s*</.test(start) ? fail("missing", "gave a web page in its place") : new Blob(chunks);
  }

  // The cache only saves time, and a private window or a full disk may refuse it.
  async function withCache(action) {
    try {
      return await action(await caches.open(CACHE));
    } catch {
      return undefined;
    }
  }

  // Python's files, whose addresses change whenever they do.
  const cache = {
    get: (address) => withCache(async (store) => (await store.match(address))?.blob()),
    holds: (addresses) =>
      withCache(async (store) => {
        const held = (await store.keys()).map(({ url }) => url);
        return addresses.every((address) => held.includes(address));
      }),
    // Afterwards it holds these blobs, by address, and nothing of an older edition.
    keepOnly: (blobs) =>
      withCache(async (store) => {
        const held = (await store.keys()).map(({ url }) => url);
        for (const address of held) if (!blobs.has(address)) await store.delete(address);
        const added = [...blobs].filter(([address]) => !held.includes(address));
        await Promise.all(added.map(([address, blob]) => store.put(address, new Response(blob))));
      }),
  };

  tfcourse.downloads = { download, cache };
})();
