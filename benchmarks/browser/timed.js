// Write `count` tokens after a prompt, and give them with the second at which each came.
export async function timed(prompt, count, nextToken) {
  const [ids, seconds, started] = [[...prompt], [], performance.now()];
  while (seconds.length < count) {
    ids.push(await nextToken(ids));
    seconds.push((performance.now() - started) / 1000);
  }
  return { written: ids.slice(prompt.length), seconds };
}
