"""`tfcourse.run_my_model`: what the website's "Your model" page does, in a notebook's cell."""

import sys
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from tfcourse.analysis.catalogue import MODELS, TOP_P, Model
from tfcourse.analysis.roles import parts_of
from tfcourse.checker.key import load_key
from tfcourse.figures.text import Shown
from tfcourse.utils.errors import UserError
from tfcourse.validation.settings import as_tuple
from tfcourse.workshop.answers import Given, best, find_answers, in_namespace
from tfcourse.workshop.assembling import package_stand_ins
from tfcourse.workshop.diagram import diagram
from tfcourse.workshop.model import AssembledModel
from tfcourse.workshop.opening import open_checkpoint
from tfcourse.workshop.parts import PartError


def run_my_model(
    title: str,
    text: str,
    among: Sequence[str] = (),
    *,
    answers: Given | None = None,
    max_new_tokens: int = 40,
    temperature: float = 0.0,
) -> Shown:
    """Run one of the course's four models on your answers, and draw which parts are yours.

    An answer that fails its check is run too, in a second copy of the model. Nothing is downloaded
    until you have attempted one of the model's parts.

    Args:
        title: "SmolLM2" replies to `text`, and "DistilGPT-2" continues it. "T5" does what it says,
            as in "translate English to German: Hello". "MiniLM" ranks `among` by nearness to it.
        answers: As for `assemble`. By default, this notebook's definitions, and then the chapters
            and the answer file that are saved in its folder.
    """
    if title not in MODELS:
        raise UserError(
            f"The models are {', '.join(MODELS)}. For any other, see tfcourse.assemble."
        )
    entry, names = MODELS[title], parts_of(MODELS[title].design)
    if isinstance(among, str) or (entry.task == "search") != bool(len(among)):
        raise UserError("MiniLM, and no other model, needs a list of lines to search `among`.")
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"Give the model some text, such as {entry.example!r}.")
    if answers is None:
        here = in_namespace(sys._getframe(1).f_globals, names)
        # What is in this notebook now matters more than what was last saved, even if it is wrong.
        found = best(find_answers(Path(), [name for name in names if name not in here]), here)
    else:
        found = find_answers(answers, names)
    owners, outputs = dict.fromkeys(names, "stand-in"), {}
    if found:
        model = AssembledModel(open_checkpoint(entry.name), found, package_stand_ins, wrong=False)
        failing = [name for name in model.failed if name in model.parts]
        owners = model.parts | dict.fromkeys(failing, "failing")
        copies = {f"{title}, with stand-ins for the rest": model}
        if "stand-in" not in model.parts.values():
            copies = {title: model}
        if runnable := [name for name in failing if found[name].function is not None]:
            copies[f"With your failing {', '.join(runnable)}"] = model.with_wrong_answers()
        for label, copy in copies.items():
            try:
                outputs[label] = _run(copy, entry, text, among, max_new_tokens, temperature)
            except PartError as error:
                outputs[label] = str(error)
        if len(outputs) > len(set(outputs.values())):
            outputs[label] += f"\n\n(This is the same. {_why_the_same(runnable)})"
    summary = f"{list(owners.values()).count('yours')} of {title}'s {len(owners)} parts are yours."
    if not found:
        summary += f" Write one and run this again, to download the model ({entry.megabytes} MB)."
    pre = '<pre class="mathjax_ignore" style="white-space:pre-wrap;background:none">'
    html = f"<p>{escape(summary)}</p>" + "".join(
        f"<p><b>{escape(label)}</b></p>{pre}{escape(output)}</pre>"
        for label, output in outputs.items()
    )
    html += diagram(entry.design, owners, lambda part: f"{load_key(part).chapter}.ipynb")
    return Shown(html, "\n\n".join([summary, *(f"{label}:\n{o}" for label, o in outputs.items())]))


def _why_the_same(parts: list[str]) -> str:
    if {"greedy", "top_p", "sample_token"}.isdisjoint(parts):
        return "A mistake need not change every text: try a longer one."
    return "greedy is used only at a temperature of 0, and top_p and sample_token only above it."


def _run(
    model: AssembledModel,
    entry: Model,
    text: str,
    among: Sequence[str],
    steps: int,
    temperature: float,
) -> str:
    from tfcourse.checkpoints.tokenizer import load_tokenizer

    tokenizer = load_tokenizer(entry.name)
    unknown = any(
        piece in ("[UNK]", "<unk>")
        for each in (text, *among)
        for piece in tokenizer.pieces(tokenizer.encode(each))
    )
    notes = ["It has no token for some of your characters, and reads them as unknown."] * unknown
    if entry.task == "search":
        vectors = model.embed(*tokenizer.batch([text, *among]))
        vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        ranked = sorted(zip(vectors[1:] @ vectors[0], among, strict=True), reverse=True)
        output = "\n".join(f"{cosine:5.2f}  {line}" for cosine, line in ranked)
    else:
        chat = [{"role": "user", "content": text}]
        ids = tokenizer.chat(chat) if entry.task == "chat" else tokenizer.encode(text)
        new = model.generate(ids[None], steps, temperature, top_p=TOP_P)[0]
        written = tokenizer.decode(new)
        output = (text + written if entry.task == "continue" else written).strip()
        if not written.strip():
            notes.append("It wrote nothing but white space or special tokens.")
        if set(new[-1:].tolist()).isdisjoint(as_tuple(model.config.end_token)):
            notes.append(f"Stopped at max_new_tokens={steps}.")
    return "\n\n".join(filter(None, [output, *(f"({note})" for note in notes)]))
