r"""Cut a picture into tokens.

Write `patchify(image, size)`. `image` is `(height, width, colours)`, and `size` divides both its
height and its width. Return `(patches, size * size * colours)`, with one row for each square.

The squares come in reading order: along the top of the picture first. Each is flattened as
`.ravel()` would flatten `image[top : top + size, left : left + size]`.
"""

import numpy as np

from tfcourse.authoring import Case, Exercise

exercise = Exercise(
    difficulty=2,
    minutes=10,
    points=2,
    ready_made=["unfold"],
    hints=[
        "Two loops over the corners will do. For a version with none, read on.",
        "Split the height into (rows of squares, size), and the width likewise. That makes "
        "five axes.",
        "As with heads, a reshape is not enough. Bring the two axes that choose a square "
        "together first.",
    ],
)


@exercise.starter
def patchify(image, size):
    """(height, width, colours) to (patches, size * size * colours)."""
    raise NotImplementedError


@exercise.solution
def solution(image, size):
    """A square's pixels are not next to each other in memory, because whole rows of the picture lie
    between them. Swapping two axes gathers them, just as it gathered each head's numbers."""
    height, width, colours = image.shape
    grid = image.reshape(height // size, size, width // size, size, colours)
    return grid.swapaxes(1, 2).reshape(-1, size * size * colours)


@exercise.also_right
def corner_by_corner(image, size):
    tops, lefts = (range(0, length, size) for length in image.shape[:2])
    return [image[y : y + size, x : x + size].ravel() for y in tops for x in lefts]


@exercise.also_right
def by_splitting(image, size):
    strips = np.vsplit(image.astype("float32"), len(image) // size)
    return np.stack(
        [s.flatten() for strip in strips for s in np.hsplit(strip, image.shape[1] // size)]
    )


@exercise.cases
def cases(rng):
    yield Case("four grey squares", {"image": np.arange(16.0).reshape(4, 4, 1), "size": 2})
    yield Case("one square, in two colours", {"image": np.arange(8.0).reshape(2, 2, 2), "size": 2})
    yield Case("a wide picture", {"image": np.arange(24.0).reshape(4, 6, 1), "size": 2})
    yield Case("a tall picture", {"image": np.arange(18.0).reshape(6, 3, 1), "size": 3})
    yield Case("single pixels", {"image": np.arange(24.0).reshape(3, 2, 4) * 20, "size": 1})
    yield Case("a random picture", {"image": rng.normal(size=(6, 12, 3)), "size": 3})


exercise.mistake(
    "reshape-alone",
    {"grid.swapaxes(1, 2)": "grid"},
    """A reshape alone cuts the picture into thin strips, and not into squares.""",
)
exercise.mistake(
    "down-the-columns",
    {"swapaxes(1, 2)": "transpose(2, 0, 1, 3, 4)"},
    """The squares are taken down the columns. The trained position table expects reading order.""",
)
exercise.mistake(
    "colour-by-colour",
    {"swapaxes(1, 2)": "transpose(0, 2, 4, 1, 3)"},
    """Each square is flattened one colour at a time. PyTorch's layers do that, but here a pixel's
    colours stay together.""",
)
exercise.mistake(
    "scattered-pixels",
    {
        "height // size, size, width // size, size": "size, height // size, size, width // size",
        "swapaxes(1, 2)": "transpose(1, 3, 0, 2, 4)",
    },
    """Each row gathers pixels from all over the picture. When you split an axis, the square's
    number comes first, and the place within it second.""",
)
exercise.mistake(
    "squares-transposed",
    {"swapaxes(1, 2)": "transpose(0, 2, 3, 1, 4)"},
    """Each row holds the right square, but reads it down its columns, and not along its rows.""",
)
exercise.mistake(
    "height-for-width",
    {"height, width, colours =": "width, height, colours ="},
    """The height and the width have changed places, which only a square picture hides.""",
)
exercise.mistake(
    "counts-before-sizes",
    {"height // size, size, width // size, size": "height // size, width // size, size, size"},
    """The reshape lists both counts of squares first. But it cannot move pixels: each axis must be
    split where it stands, and the order changed afterwards.""",
)
exercise.mistake(
    "corners-one-apart",
    {
        "grid.swapaxes(1, 2)": "np.array([image[i : i + size, j : j + size] "
        "for i, j in np.ndindex(grid.shape[0], grid.shape[2])])"
    },
    """The squares overlap, with their corners one pixel apart. A square's number is being used as
    the place of its corner.""",
)
exercise.mistake(
    "not-flattened",
    {"size * size * colours)": "size, size, colours)"},
    """The squares are not flattened. Each must become one row, to be a token's vector.""",
)
exercise.variant(
    ["down-the-columns", "colour-by-colour"], {"swapaxes(1, 2)": "transpose(2, 0, 4, 1, 3)"}
)
exercise.variant(
    ["down-the-columns", "squares-transposed"], {"swapaxes(1, 2)": "transpose(2, 0, 3, 1, 4)"}
)
exercise.variant(
    ["colour-by-colour", "squares-transposed"], {"swapaxes(1, 2)": "transpose(0, 2, 4, 3, 1)"}
)
exercise.mistake(
    "places-before-squares",
    {"swapaxes(1, 2)": "transpose(1, 3, 0, 2, 4)"},
    """The axes for the place within a square come before those that choose the square, so a row
    mixes pixels from several. Whatever chooses the row must come first.""",
)
exercise.mistake(
    "last-squares-lost",
    {"    return grid": "    grid = grid[:-1, :, :-1]\n    return grid"},
    """The last row and the last column of squares are missing. A `range` stops before its end, so
    it must reach past the last corner.""",
)
exercise.variant(
    "last-squares-lost",
    {"return grid": "return np.array([*grid[:-1, :, :-1]", "size * colours)": "size * colours)])"},
)
exercise.mistake(
    "assumed-square",
    {
        "    grid = ": "    image = image[: min(height, width), : min(height, width)]\n    width "
        "= height\n    grid = "
    },
    """This works only for a square picture. Somewhere one side's length is used where the other's
    belongs.""",
)
exercise.variant("assumed-square", {"width // size": "height // size"})
exercise.variant(
    "assumed-square", {"    grid = ": "    image, height = image[:width], width\n    grid = "}
)
exercise.mistake(
    "grid-kept",
    {"reshape(-1, ": "reshape(height // size, width // size, "},
    """The squares are still laid out in rows and columns. A transformer takes one sequence, so
    those two axes must become one.""",
)
exercise.mistake(
    "batch-axis",
    {"reshape(-1, ": "reshape(1, -1, "},
    """The result has an extra first axis, as for a batch. This function takes one picture.""",
)
exercise.mistake(
    "colours-left-out-of-the-row",
    {"size * size * colours)": "size * size)"},
    """Each row has room for only one colour's worth of numbers, so a square spills over several
    rows. One token holds all of its square.""",
)
exercise.mistake(
    "colours-not-flattened",
    {"size * size * colours)": "size * size, colours)"},
    """The colours keep an axis of their own. They belong in the square's one row.""",
)
exercise.harmless("NumPy reads any negative size as the rest.", "reshape(-2,")
