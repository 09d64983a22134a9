"""What earlier releases offered that today's model has no use for."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from inspect import isfunction
from typing import Any

from torch import Tensor, nn

from tfcourse.compat.table import WEIGHTS
from tfcourse.validation.tensors import check_has_source


class Residual(nn.Module):
    """The wiring around one sublayer: a norm and a residual connection."""

    def __init__(self, config: Any) -> None:
        from tfcourse.model.norm import make_norm

        super().__init__()
        self.config, self.norm, self.dropout = config, make_norm(config), nn.Dropout(config.dropout)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        kept = x if self.config.residual else 0
        if self.config.norm_placement == "pre":
            return kept + self.dropout(sublayer(self.norm(x)))
        return self.norm(kept + self.dropout(sublayer(x)))


class _ResidualView(Residual):
    """`block.mlp_residual` and its like: the block's own norm, in the old wiring."""

    _block: Any
    _kind: str

    def __init__(self, block: Any, kind: str) -> None:
        nn.Module.__init__(self)
        self.add_module("norm", getattr(block, f"{kind}_norm"))
        self.add_module("dropout", nn.Identity())  # the sublayer applies it
        vars(self).update(config=block._config, _block=block, _kind=kind)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "norm":
            setattr(self._block, f"{self._kind}_norm", value)
        elif name in ("config", "dropout"):
            changed = Residual(self._block._config)
            changed.norm = self.norm
            setattr(changed.train(self._block.training), name, value)
            setattr(self._block, f"{self._kind}_residual", changed)

    def register_forward_hook(self, *_: Any, **__: Any) -> Any:
        raise AttributeError("No block calls its residual wiring: see tfcourse.trace(...).stream.")

    register_forward_pre_hook = register_forward_hook


def _residual(kind: str) -> property:
    name = f"{kind}_residual"
    return property(lambda block: block._modules.get(name) or _ResidualView(block, kind))


attention_residual, cross_residual, mlp_residual = map(_residual, ("attention", "cross", "mlp"))
reads_source = property(lambda block: hasattr(block, "cross"))


def set_block_attribute(block: Any, name: str, value: Any) -> None:
    """A block that is given residual wiring of its own must go back to calling it."""
    nn.Module.__setattr__(block, name, value)
    if re.fullmatch(r"(attention|cross|mlp)_residual", name):
        kind = name.removesuffix("_residual")
        block._modules[f"{kind}_norm"] = getattr(value, "norm", nn.Identity())
        if hasattr(getattr(block, kind), "resid_dropout"):  # the wiring applies its own
            getattr(block, kind).resid_dropout = nn.Identity()
        own = [cls for cls in type(block).__mro__ if not cls.__module__.startswith("tfcourse.")]
        wiring = _block_by_residuals()
        if not isinstance(block, wiring):
            block.__class__ = wiring if own[0] is nn.Module else _rewired(own[0], wiring)


@cache
def _block_by_residuals() -> Any:
    from tfcourse.model.attention import NO_CONTEXT
    from tfcourse.model.block import Block

    def forward(
        self: Any,
        x: Tensor,
        sight: Any = NO_CONTEXT,
        source: Any = None,
        source_sight: Any = NO_CONTEXT,
    ) -> Tensor:
        x = self.attention_residual(x, lambda h: self.attention(h, sight))
        if self.reads_source:
            check_has_source(source)
            x = self.cross_residual(x, lambda h: self.cross(h, source_sight, source))
        return self.mlp_residual(x, self.mlp)

    return type("Block", (Block,), {"forward": forward, "__module__": __name__})


def new_block(cls: Any, config: Any = None, *arguments: Any, **parts: Any) -> Any:
    """`Block(config)`, or a subclass of it, has whichever wiring the config describes."""
    from tfcourse.analysis.ablation import NoResidualBlock
    from tfcourse.model.attention import NO_CONTEXT
    from tfcourse.model.block import Block, block_class
    from tfcourse.model.config import Config

    if not isinstance(config, Config):  # a copy, or a subclass with other arguments
        return object.__new__(cls)
    wiring: Any = block_class(config) if config.residual else NoResidualBlock
    if cls not in (Block, block_class(config)):
        wiring = cls if issubclass(cls, (wiring, NoResidualBlock)) else _rewired(cls, wiring)
    forward = cls.forward  # it used to be called with a source and its context, even with none
    if (
        isfunction(forward)
        and forward.__code__.co_argcount == 5
        and len(forward.__defaults__ or ()) < 2
    ):
        forward.__defaults__ = (None, NO_CONTEXT)
    block: Any = object.__new__(wiring)
    vars(block)["_config"] = config
    if not isinstance(block, cls):  # then Python leaves this to us
        block.__init__(config, *arguments, **parts)
    return block


@cache
def _rewired(cls: Any, wiring: Any) -> type:
    """A user's subclass, in which `super().forward` is the wiring's."""
    return type(cls.__name__, (cls, wiring), {"__module__": cls.__module__})


def load_old_weights(module: nn.Module, state: dict[str, Any], prefix: str, *rest: Any) -> None:
    """`load_state_dict` takes the weights under their old names too."""
    for name in [name for name in state if name.startswith(prefix)]:
        for old, new in WEIGHTS.items():
            if re.search(old, name):
                state[re.sub(old, new, name)] = state.pop(name)
    nn.Module._load_from_state_dict(module, state, prefix, *rest)


def _set_on_map(layer: Any, keep: Callable[[Tensor], None] | None) -> None:
    from tfcourse.analysis.attention_maps import attend_by_formula

    vars(layer).pop("attend", None)
    vars(layer).update(
        {"_on_map": keep} | ({"attend": partial(attend_by_formula, keep)} if keep else {})
    )


on_map = property(lambda layer: vars(layer).get("_on_map"), _set_on_map)
cached_sources = property(
    lambda cache: {
        layer: tuple(store[..., : cache.source.length, :])
        for layer, store in cache.source._stores.items()
    }
)


def split(self: Any, x: Tensor, rotate: Callable[[Tensor], Tensor] | None = None) -> Tensor:
    """Split into heads, and apply RoPE."""
    return self.split_heads(x) if rotate is None else rotate(self.split_heads(x))


def keys_and_values(self: Any, x: Tensor, sight: Any, source: Tensor | None) -> Any:
    """The keys and values to read, with any from the cache."""
    read = x if source is None else source
    k, v = self.split(self.key(read), sight.rotate), self.split(self.value(read))
    return (k, v) if sight.cache is None else sight.cache.extend(self, k, v)


@cache
def _attention_by_old_methods() -> type:
    from tfcourse.model.attention import NO_CONTEXT, Attention

    def forward(self: Any, x: Tensor, sight: Any = NO_CONTEXT, source: Any = None) -> Tensor:
        q = self.split(self.query(x), sight.rotate)
        k, v = self.keys_and_values(x, sight, source)
        y = self.attend(q, k, v, replace(sight, scale=self.config.score_scale))
        return self.resid_dropout(self.output(self.merge_heads(y)))

    return type("Attention", (Attention,), {"forward": forward})


def _keep_old_overrides(cls: Any) -> None:
    """A subclass that overrides either of those two methods must have them called."""
    if cls.split is not split or cls.keys_and_values is not keys_and_values:
        base = _attention_by_old_methods()
        if not issubclass(cls, base):
            cls.__bases__ = (*(each for each in cls.__bases__ if each is not base.__base__), base)


init_attention_subclass = classmethod(_keep_old_overrides)


def sublayers(model: Any) -> dict[str, tuple[nn.Module, nn.Module]]:
    """Each sublayer and the residual wiring around it, by name."""
    from tfcourse.analysis.sublayers import named_blocks, sublayers_of

    return {
        f"{name}.{kind}": (sublayer, _ResidualView(block, kind))
        for name, block in named_blocks(model)
        for kind, sublayer in sublayers_of(block).items()
    }


def fetch(name: str, revision: str, file: str) -> Any:
    """A file's place in the hub's local cache, or None if the model has no such file."""
    from tfcourse.checkpoints.hub import Repository

    return Repository(name, revision).fetch(file)
