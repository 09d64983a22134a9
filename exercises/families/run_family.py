r"""Three families from one block.

Write `run_family(family, x, blocks, source=None, source_blocks=None)`, which runs a whole model
from its token vectors `x`, `(time, width)`, to its final vectors. `family` is `"encoder"`,
`"decoder"` or `"encoder-decoder"`.

`blocks` is a list of functions. Call each as `block(x, mask)`, with a boolean `(time, time)` mask
of who may attend to whom. A block that has cross-attention is called as `block(x, mask, memory)`,
where `memory` is the sequence for it to read.

Only an encoder-decoder is given a `source`, `(source_time, width)`, and `source_blocks`, which are
its encoder. Its own `blocks` all have cross-attention. There is no padding, and no final norm.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise
from tfcourse.checker.running import Unusable

exercise = Exercise(
    difficulty=2,
    minutes=12,
    points=3,
    hints=[
        "An encoder and a decoder differ in one thing only.",
        "An encoder-decoder runs its whole encoder first, with a mask the size of the source.",
        "Every decoder block reads the same memory: the output of the encoder's last block.",
    ],
)


@exercise.starter
def run_family(family, x, blocks, source=None, source_blocks=None):
    """(time, width) to (time, width)."""
    raise NotImplementedError


@exercise.solution
def solution(family, x, blocks, source=None, source_blocks=None):
    """The loop is the same each time. A family is only a choice of mask, and of whether there is a
    second, finished stack to read from."""

    def stack(h, layers, causal, *memory):
        sees = np.tri(len(h), dtype=bool) if causal else np.full((len(h), len(h)), True)
        for layer in layers:
            h = layer(h, sees, *memory)
        return h

    if family == "encoder-decoder":
        return stack(x, blocks, True, stack(source, source_blocks, False))
    return stack(x, blocks, family == "decoder")


@exercise.also_right
def written_out(family, x, blocks, source=None, source_blocks=None):
    for block in source_blocks or []:
        source = block(source, np.ones((len(source),) * 2, dtype=bool))
    rows, columns = np.indices((len(x), len(x)))
    for block in blocks:
        x = block(x, (columns <= rows) | (family == "encoder"), memory=source)
    return x


@exercise.also_right
def one_block_at_a_time(family, x, blocks, source=None, source_blocks=None):
    def go(x, rest, both_ways, more):
        mask = [[both_ways or j <= i for j in range(len(x))] for i in range(len(x))]
        return go(rest[0](x, mask, *more), rest[1:], both_ways, more) if rest else x

    more = [] if source is None else [go(source, source_blocks, True, [])]
    return go(x, blocks, "decoder" not in family, more)


@exercise.driver
def drive(answer, family, x, source, _gains):
    def make(gain, crosses):
        def block(x, mask, memory=None):
            if crosses != (memory is not None):
                raise Unusable(
                    "A block needs `memory` if it has cross-attention, and not otherwise."
                )
            if mask is not None and np.asarray(mask).dtype != bool:
                raise Unusable("A mask should hold True and False, and not numbers.")
            seen = np.ones((len(x), len(x))) if mask is None else np.asarray(mask) * 1.0
            if seen.shape != (len(x), len(x)):
                raise Unusable(
                    f"A block of {len(x)} tokens was given a mask of shape {seen.shape}."
                )
            read = seen @ x / np.maximum(seen.sum(1, keepdims=True), 1)
            return x + np.sin(gain * read + (memory.mean(0) if crosses else 0))

        return block

    blocks = [make(gain, source is not None) for gain in _gains[:2]]
    if source is None:
        return answer(family, x, blocks)
    return answer(family, x, blocks, source, [make(gain, False) for gain in _gains[2:]])


@exercise.cases
def cases(rng):
    for time, width in [(2, 1), (5, 3)]:
        for family in ("encoder", "decoder", "encoder-decoder"):
            source = rng.normal(size=(time + 1, width)) if "-" in family else None
            inputs = {"family": family, "x": rng.normal(size=(time, width)), "source": source}
            yield Case("made-up blocks", {**inputs, "_gains": rng.uniform(0.5, 2, 5)})


exercise.mistake(
    "causal-source",
    {"source_blocks, False": "source_blocks, True"},
    """The source is read under a causal mask. All of it is known beforehand, so the encoder may
    look both ways.""",
)
exercise.mistake(
    "target-reads-ahead",
    {"blocks, True,": "blocks, False,"},
    """The encoder-decoder's decoder has no causal mask. It predicts the next token, like any
    decoder.""",
)
exercise.mistake(
    "raw-source",
    {"stack(source, source_blocks, False)": "source"},
    """The decoder reads the source's token vectors, and not what the encoder made of them.""",
)
exercise.mistake(
    "memory-too-early",
    {"source, source_blocks, False": "source, source_blocks[:1], False"},
    """The memory comes from the encoder's first block. It should be the last one's output.""",
)
exercise.mistake(
    "always-causal",
    {"if causal else": "if True else"},
    """Every stack is causal. An encoder's tokens all see each other.""",
)
exercise.mistake(
    "blocks-not-chained",
    {"for layer in layers:": "for layer in layers[-1:]:"},
    """Only the last block has any effect. Each should read what the one before it returned.""",
)
