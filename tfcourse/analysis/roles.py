"""Which exercises do which jobs in a model."""

from tfcourse.model.config import Config

HELPERS = {"softmax": ("attention", "biased_attention"), "gelu": ("feed_forward",)}
"""Parts that other parts may call. Their stand-ins do, and a learner's own need not."""


def roles_of(config: Config) -> dict[str, list[str]]:
    """The parts for each job, in the order that the data meets them."""
    family, position = config.family, config.position
    masks = {"encoder": ["family_mask"], "decoder": ["causal_mask"]}
    attend = "biased_attention" if position == "relative" else "attention"
    wiring = [f"{config.norm_placement}_norm_block"]
    roles = {
        "embedding": ["embed_tokens"],
        "position": [
            {"learned": "add_positions", "rope": "rope", "relative": "relative_bias"}[position]
        ],
        "norm": [f"{config.norm}_norm"],
        "mask": [name for stack in config.stacks for name in masks[stack]],
        "attention": ["split_heads", attend, "softmax", "merge_heads"],
        "cache": [] if family == "encoder" else ["extend_cache"],
        "cross-attention": ["attention"] if family == "encoder-decoder" else [],
        "mlp": [mlp_part(config), *(["gelu"] if config.activation == "gelu" else [])],
        "block": [*wiring, "cross_block"] if family == "encoder-decoder" else wiring,
        "stack": ["run_stack"],
        "output": (
            ["mean_pool"] if family == "encoder" else ["softmax", "greedy", "top_p", "sample_token"]
        ),
    }
    return {role: parts for role, parts in roles.items() if parts}


def parts_of(config: Config) -> list[str]:
    """Every part that a model may call, once each."""
    return list(dict.fromkeys(part for parts in roles_of(config).values() for part in parts))


def called_directly(config: Config) -> set[str]:
    """The parts that the model calls itself, and not only through another part."""
    direct = set(parts_of(config))
    if config.family == "encoder":  # it writes no text, so it needs no probabilities
        direct.remove("softmax")
    if mlp_part(config) == "feed_forward":
        direct.remove("gelu")
    return direct


def mlp_part(config: Config) -> str:
    """GPT-2's MLP and LLaMA's have an exercise each. Any other is put together from functions."""
    design = (config.activation, config.gated, config.has_bias("up"))
    own = {("gelu", False, True): "feed_forward", ("silu", True, False): "gated_mlp"}
    return own.get(design, "general_mlp")
