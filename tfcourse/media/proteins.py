"""A protein, from the way that databases print it to its bare letters."""

import re

from tfcourse.utils.errors import UserError
from tfcourse.utils.textfiles import tidy


def amino_acids(text: str) -> str:
    """One chain in capitals, without any FASTA heading, spaces, line numbers or final star."""
    lines = tidy(text).strip().splitlines()
    chain = [line for line in lines if not line.lstrip().startswith(">")]
    if len(lines) - len(chain) > 1:
        raise UserError("This holds several proteins, each under a > heading: give just one.")
    letters = re.sub(r"[\s\d]", "", "".join(chain)).removesuffix("*")
    if invalid := re.search("[^A-Za-z]", letters):
        raise UserError(
            f"{invalid[0]!r} is no amino acid: write one letter for each, as in 'MQIFVK'."
        )
    if not letters:
        raise UserError("There are no amino acids here. A heading must have a line to itself.")
    return letters.upper()
