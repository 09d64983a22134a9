"""The advice on a beginner's accident: what it must say, and what it must not."""

import math
from dataclasses import replace

import pytest

import tfcourse
from tfcourse.checker.extraction import Program
from tfcourse.checker.files import parse_cells
from tfcourse.checker.isolation.sandbox import best_sandbox
from tfcourse.checker.isolation.supervisor import Limits, isolated
from tfcourse.checker.key import exercise_names, load_key
from tfcourse.checker.submission import keys_named_in, mark_sources, read_sources

HEADS = {
    "softmax": "x",
    "gelu": "x",
    "attention": "q, k, v, mask=None",
    "layer_norm": "x, gain, bias, eps=1e-5",
    "causal_mask": "queries, keys",
    "split_heads": "x, heads",
    "greedy": "model, prompt, steps, end",
    "sinusoidal": "length, width, base=10000.0",
    "feed_forward": "x, up, up_bias, down, down_bias",
    "next_token_loss": "logits, ids",
    "learning_rate": "step, steps, warmup, peak",
    "family_mask": "real, causal",
    "merge_pair": "ids, first, second, new",
    "mean_pool": "states, mask",
    "top_p": "probs, p",
    "run_stack": "x, blocks, final_norm, placement",
    "dropout": "x, rate, training, draws",
    "training_pairs": "ids, starts, length",
    "rope": "x, positions, base=10000.0",
    "cached_attention": "q, k, v, cache",
    "block_parameters": "width, hidden",
    "alibi_bias": "heads, queries, keys",
    "gpt2_block": "x, weights, heads",
    "previous_token_head": "length",
    "pre_norm_block": "x, attend, mlp, norm1, norm2",
    "count_weights": "weights",
    "cross_attention": "x, source, source_mask, wq, wk, wv",
    "train_steps": "model, optimiser, batches",
    "masked_token_loss": "model, ids, hidden, blank",
}
# Exercise | its body, with ¶ for a new line | words that it must get | words that it must not.
FUNCTIONS = """
softmax | return x.sum(dim=-1) | `axis=`
softmax | return x.max(-1, keepdim=True) | `keepdims=`
softmax | return x.sum(axsi=-1) | Did you mean `axis=`
softmax | return x.exp() | np.exp(x)
softmax | return x.max(-1, True) | by name
softmax | return np.cumsum(x, -1, 1) | for its `dtype`
softmax | return x.astype("boolean") | no such type
softmax | return np.bincount(x, x, x) | `np.bincount(x, x, x)`, where `x` is an array of shape
gelu | return 0,5 * x | inside a number
causal_mask | return np.tril((queries, keys)) | does not take a shape
attention | return q / np.sqrt(q.shape) | Pick one
attention | return np.where(mask, q, 0) | for False everywhere
attention | if mask is None: q * 2¶return q | thrown away
run_stack | return x if placement == "Pre" else -x | given as `"post"` or `"pre"`
dropout | return x if training == "False" else -x | equals no text
training_pairs | return ids[starts[:, None] + np.arange(length)] | two are needed
attention | return q, v | several values
merge_pair | del ids[0] | length is fixed
merge_pair | return ids[0, 2] | use a colon
merge_pair | return [ids[0] == first & ids[0] == second] | its own brackets
merge_pair | return [ids[0] is first] | use `==`
greedy | return model.forward(prompt) | call it directly
sinusoidal | return np.array(length)[:, None] | `arange`
sinusoidal | np.zeros(3)(0) = 1 | square brackets | `==`.
next_token_loss | return logits[:-1][ids + 9] | picks rows again
gpt2_block | return weights[norm1] | `["norm1"]`
cached_attention | cache.append(k) | under a key
count_weights | return np.ones(2) in [np.ones(2)] | very same object | np.where
cross_attention | return x.masked_fill(-1e9) | cannot be called with | whole number
masked_token_loss | F.cross_entropy(ids[0], model(ids)[0]) | scores first | `.long()`
train_steps | model.backward() | belongs to the loss
train_steps | out = []¶out.append(torch.ones(1).item)¶return out | the method itself
softmax | return x.unsqueeze(0) | expand_dims
softmax | return torch.exp(x) | is a NumPy array
softmax | return np.softmax(x) | NumPy has no `softmax` | Did you mean
softmax | return np.epx(x) | `np.exp`
gelu | return (x * x) ** 1/2 | Put the power in brackets
gelu | y = x¶y =+ x¶return y | write `+=`
gelu | x.append(1)¶return x | has no `append` | thrown away
gelu | return np.array([x.sum]) | `sum` itself
softmax | return math.exp(x) | `np.exp`
softmax | return x - max(x) | Python's own `max`
softmax | return x / sum(x, axis=-1) | Python's own `sum`
split_heads | total = x.sum(-1)¶return x / total | keepdims
softmax | return x - x.max | `x.max()`
softmax | return x.max(axis=1) | no axis 1
softmax | return np.exp[x] | round brackets
softmax | sum = x.sum()¶return sum(x) | hides
softmax | return softmax(x) | calls itself
softmax | np.exp(x) | no `return`
softmax | print(np.exp(x)) | `print`
softmax | return print(x) | `print`
softmax | y = x¶return | nothing after it
softmax | if x.ndim > 5:¶    return x | without reaching
softmax | return softmax | without calling
softmax | return x.shape() | without brackets
softmax | return numpy.exp(x) | under the name `np`
softmax | return exp(x) | `np.exp`
softmax | y = x + 1¶raise NotImplementedError | Delete
softmax | raise NotImplementedError¶return x | Delete
gelu | return x ^ 3 | `**`
gelu | return 1 / (1 + e ** -x) | `np.exp(...)`
gelu | return x * [1 + np.tanh(x)] | use round ones
gelu | return np.log(x, np.e) | works on 1 value
gelu | y = x¶+ 1¶return y | no part of the line above | thrown away
gelu | return x + 10e-8 | ten times `1e-8`
gelu | return np.where(x == np.nan, 0, x) | `isnan`
gelu | return np.where(x > 0, x, "-inf") + 1 | `float("-inf")`
gelu | return len({x}) | cannot be one
gelu | y = x,¶return y | the comma at the end
gelu | return x * ("a" == pre) | `"pre"`
gelu | return x if "a" == "b" or "c" else 0 | its own comparison
split_heads | return np.append(x, x) | has no `axis`
split_heads | return x.transpose(7, 7, 9) | does not take lengths
merge_pair | for i in range(2):¶    if i:¶        i += 1¶return [0] | skips nothing
merge_pair | for i in ids:¶    out = []¶    out.append(i)¶return out | above the loop
mean_pool | for a, b, c in states, mask:¶    pass | `zip`
causal_mask | return queries.shape | a length already
gelu | return 0.5 * x(1 + x) | `*`
gelu | return 0.5(x + 1) | `*`
gelu | return x if x > 0 else 0 | np.where
gelu | return max(0, x) | np.maximum
gelu | return float(x) | one number
gelu | return x * pi | `np.pi`
gelu | return x // 2 | rounds down
gelu | y = y + x¶return y | before
gelu | return np.tanh(x) * np.pi() | without brackets
gelu | return np.max(x, 0.0) | np.maximum
attention | return q @ k.transpose(-2, -1) | swapaxes
attention | return q @ k.swapaxes(-1, -2) @ v / q.size(-1) | `q.shape[-1]`
attention | return (q @ k) @ v | (1, 4)
attention | return q * k.T | `@`
attention | return (q @ k.T).masked_fill(mask, 0) | np.where
attention | return q @ k.T * mask | `mask` is None
attention | return (q @ k.T)[~mask] | `mask` is None
attention | return mask.astype(float) | is not None
attention | return softmax(q) | load_answers
attention | n, d = q.shape[0]¶return q | one number
attention | a, b, c = q.shape¶return q | 3 names
attention | return q / np.sqrt(d) | `d` | load_answers
attention | return np.matmul(q, k) | (2, 4)
attention | f = lambda a: a¶return f(q, k) | 2
layer_norm | return x * gian | `gain`
layer_norm | return x.meen() | `mean`
layer_norm | return x.var(-1, unbiased=False) | ddof
layer_norm | return self.gain * x | no `self`
causal_mask | return np.ones(queries, keys) | one tuple
causal_mask | return np.tril(np.ones((queries, keys)), diagonal=0) | `k=`
causal_mask | return np.ones((queries, keys)).bool() | astype(bool)
causal_mask | return ~np.ones((queries, keys)) | True and False
causal_mask | m = [[0] * keys] * queries¶return m[0, 0] | list
causal_mask | return true | `True`
causal_mask | for i in queries:¶    pass | range(queries)
split_heads | return x.reshape(1, 2, heads, x.shape[-1] / heads) | `//`
split_heads | return x.view(1, 2, heads, -1) | reshape
split_heads | return x.permute(1, 0, 2) | transpose
split_heads | return x.reshape(7, heads) | 8 numbers
split_heads | return x.transpose(1, 2) | swapaxes
greedy | prompt.append(1) | np.append
greedy | out = []¶out = out.append(1)¶return out | `append`
greedy | out = []¶for _ in range(steps):¶    out = out.append(1)¶return out | `append`
greedy | for _ in range(steps):¶    return [model(prompt)[-1].argmax()] | first pass
greedy | return model(prompt + [1])[:, 0] | does not join
greedy | np.append(prompt, 1)¶return prompt | thrown away
greedy | return np.concatenate(prompt, [1]) | one list
greedy | return np.concatenate([prompt, 1]) | single number
greedy | return model[prompt] | round brackets
greedy | return [1].shape | np.array
sinusoidal | return np.zeros((length, width / 2)) | `//`
sinusoidal | return [i for i in range(width / 2)] | `//`
sinusoidal | t = np.zeros((length, width))¶t[:, ::2] = np.ones((length, width)) | (2, 2)
sinusoidal | return np.arange(length) * np.arange(width) | (4,)
sinusoidal | t = []¶t[0] = 1 | append
sinusoidal | return [1, 2] / base | np.array
feed_forward | return x * up | `@`
feed_forward | return up @ x | `up` has shape
next_token_loss | return logits[len(ids)] | 0 to 2
next_token_loss | return logits[ids / 1] | whole numbers
next_token_loss | return ids[0, 1] | 1 axis
next_token_loss | return np.log(logits).mean | without calling
learning_rate | if step < warmup:¶    return step | np.where
learning_rate | return (step > 0) and (step < warmup) | `&`
learning_rate | return np.where(step > 0 & step < warmup, 1, 0) | brackets
learning_rate | return np.where(0 < step < warmup, 1, 0) | chain
learning_rate | step *= 0.5¶return step | whole numbers
family_mask | return not real | `~`
merge_pair | for i in range(len(ids)):¶    y = ids[i + 1] | 0 to 4
merge_pair | return ids.length | len(
mean_pool | return states * mask[:, :1].repeat(5, 1) | (1, 5)
top_p | return np.sort(probs, reverse=True) | [::-1]
top_p | order = probs.sort()¶return order[::-1] | `sort`
rope | return np.cat([x, x]) | concatenate
cached_attention | return cache["k"] | empty
gelu | if x:¶    return x | is not None
block_parameters | return 4 * width ^ 2 | `**`
block_parameters | return "12" + width | text
alibi_bias | return 2 ** -np.arange(heads) | float
alibi_bias | return 2.0 ** (-1 // heads) | rounds down
block_parameters | return 4 width | side by side
block_parameters | if width = 1:¶    return 1 | `==`
block_parameters | a = 1¶  return a | Line it up
gpt2_block | return x @ weights["up"] | tuple of 2 arrays
gelu | return np.maximum(x) | needs 2 values
count_weights | for w in weights:¶    return w.size | `.values()`
split_heads | x.reshape(1, 2, 2, 2)¶return x.transpose(0, 2, 1, 3) | thrown away
gpt2_block | return weights["nope"] | Its keys
previous_token_head | np.eye(length) | no `return`
pre_norm_block | return x + attend | without calling
count_weights | return [w for w in weights.values] | `weights.values()`
cross_attention | return x.astype(float) | `.to(
cross_attention | return x.transpose(0, 2, 1) | permute
cross_attention | return x / torch.sqrt(x.shape[-1]) | math.sqrt
cross_attention | return np.exp(x) | torch.exp | detach().numpy()
cross_attention | return x.numpy() | gradient | detach().numpy()
cross_attention | return x - x.max(-1, keepdim=True) | `.values`
cross_attention | return x.transpose(1, 2).view(-1) | reshape
cross_attention | return x @ source | (1, 2, 3)
cross_attention | return x @ wq.double() | float64
cross_attention | return x.masked_fill(x, 0) | True and False
cross_attention | return x.shape[0] * x.size[0] | round brackets
cross_attention | return x.softmax() | `dim=`
train_steps | x, y = batches[0]¶F.cross_entropy(model(x), y) | axis 1
train_steps | x, y = batches[0]¶nn.CrossEntropyLoss(model(x), y) | class
train_steps | optimizer.step() | `optimiser`
train_steps | model(batches[0][0]).sum().item().backward() | `.item()`
train_steps | model(batches[0][0]).backward() | one number
masked_token_loss | return F.cross_entropy(model(ids)[0], ids[0].float()) | whole numbers
"""
# Block's `__init__`, where S calls `super` | its `forward` | must | must not.
MODULES = """
self.norm = nn.LayerNorm(width) | return x | super().__init__()
super.__init__() | return x | super()
S¶self.attention = attention | return attention(x) | `self.attention` | load_answers
S¶norm = nn.LayerNorm(width) | return self.norm(x) | self.norm = ...
S¶norm = nn.LayerNorm(width) | return norm(x) | self.norm = ...
S | return x / width | self.width = ...
S¶self.norm = nn.LayerNorm(width) | return self.nrom(x) | `self.norm`
S¶self.bend = nn.GELU | return x + self.bend(x) | class
S¶self.mlp = nn.Sequential(nn.GELU) | return x | `nn.GELU()`
S¶self.mlp = nn.Sequential([nn.GELU()]) | return x | list
S¶self.norm = nn.Layernorm(width) | return x | `nn.LayerNorm`
S¶self.up = nn.Linear(width) | return x | out_features
S¶self.up = nn.Linear(width, width / 2) | return x | `//`
S¶self.up = nn.Linear(7, width) | return self.up(x) | 7
S¶self.up = nn.Linear(width, width) | h = nn.GELU(self.up(x))¶return self.up(h) | builds a layer
S¶self.up = nn.Parameter(width, width) | return x | wraps one tensor
S¶self.up = nn.GELU(True) | return self.up(x) | `approximate` must be text
S¶self.up = nn.Linear(width, width), | return self.up(x) | comma
S¶self.up = nn.Linear(width, width)¶raise NotImplementedError | return x | Delete
S¶self.up = nn.Linear(width, width) | raise NotImplementedError | `forward` is not written
"""
IMPORTS = "import math, numpy as np, torch\nfrom torch import nn\nimport torch.nn.functional as F\n"


def indented(body, depth):
    return "".join(f"{'    ' * depth}{line}\n" for line in body.split("¶"))


def function(name, body):
    return f"{IMPORTS}def {name}({HEADS[name]}):\n{indented(body, 1)}"


def block(init, forward):
    init = indented("¶".join("super().__init__()" if s == "S" else s for s in init.split("¶")), 2)
    return (
        f"{IMPORTS}class Block(nn.Module):\n    def __init__(self, width, attention):\n{init}"
        f"    def forward(self, x, mask=None):\n{indented(forward, 2)}"
    )


def rows(table):
    return [[*line.split(" | "), "Not attempted"][:4] for line in table.strip().splitlines()]


ACCIDENTS = [(n, function(n, body), *words) for n, body, *words in rows(FUNCTIONS)]
ACCIDENTS += [("Block", block(init, forward), *words) for init, forward, *words in rows(MODULES)]


@pytest.fixture(scope="module")
def check():
    """As `check_file`, but one worker imports PyTorch for all. Each answer gets a fork of it."""
    with isolated({}, {}, {}, Limits(total_seconds=math.inf), best_sandbox()) as setting:

        def check(source):
            keys = keys_named_in([source])
            sources = list(read_sources([source], "answer.py", keys))
            return [*mark_sources(sources, replace(setting, keys=keys)).results.values()][-1]

        yield check


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("source", "must", "must_not"),
    [each[1:] for each in ACCIDENTS],
    ids=[f"{each[0]}: {each[2]}" for each in ACCIDENTS],
)
def test_an_accident_gets_its_advice(check, source, must, must_not):
    result = check(source)
    assert result.status == "wrong"
    assert must in result.summary
    assert must_not not in result.message


@pytest.mark.parametrize(
    ("old", "new", "must"),
    [
        ("def forward", "def foward", "spelt `foward`"),
        ("def __init__", "def _init_", "spelt `_init_`"),
        ("forward(self, ", "forward(", "must be `self`"),
        ("x, mask=None", "x", "starter's parameters"),
    ],
)
def test_a_class_in_the_wrong_form(check, old, new, must):
    assert must in check(block("S", "return x").replace(old, new)).summary


def test_a_slip_on_several_lines_is_pointed_out_once(check):
    summary = check(function("gelu", "y = x + 10e-8¶return y + 10e-8")).summary
    assert summary.count("ten times") == 1


def test_a_librarys_generated_methods_do_not_use_up_the_tracing(check):
    body = "import inspect¶[*map(inspect.Arguments, *[range(500)] * 3)]¶x + 1¶return x"
    assert "thrown away" in check(function("gelu", body)).summary


def test_a_driver_that_trips_over_none_blames_the_missing_return(check):
    result = check(function("cached_attention", "if len(q) > 99:¶    return v"))
    assert "without reaching a `return`" in result.summary
    assert "raised" not in result.summary


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("sinusoidal", "return np.ones((length, (width + 1) // 2))"),
        ("family_mask", "return real ^ True"),
        ("softmax", "for row in x:¶    if x.ndim:¶        return x"),
        ("softmax", "y = x.copy()¶y.sort()¶np.exp(y, out=y)¶return y"),
        ("greedy", "return list(prompt) + [1]"),
        ("run_stack", "return x if placement in ('pre', 'before') or placement == 'post' else 0"),
        ("attention", "if mask is not None: q = np.where(mask, 1, 0)¶return q"),
        ("attention", "return q if mask is None else np.where(mask, 1, 0)"),
        ("count_weights", "a, b, *_ = [*weights.values()] * 2¶return a is b"),
        ("gelu", "a, b = 1,2 * x¶return x[0,0 + 0] if x.ndim == 2 else b"),
        ("greedy", "return np.append(prompt, 1)"),
        ("greedy", "for i in range(2):¶    i += 1¶    prompt = prompt + i¶return prompt"),
        (
            "greedy",
            "for i in prompt:¶    row = []¶    row.append(i)¶    end += len(row)¶return row",
        ),
        ("gelu", "shape = (x.size,)¶return np.full(shape, 10e3 + float('-inf'))"),
    ],
)
def test_code_that_may_be_meant_gets_no_remark(check, name, body):
    assert "On line" not in check(function(name, body)).summary


@pytest.mark.parametrize(
    ("body", "must"),
    [
        ("return x.exp()", "np.exp"),
        ("return x ^ 2", "`**`"),
        ("return y", "`y` is not defined"),
        ("raise NotImplementedError¶return np.exp(x)", "Delete"),
        ("raise NotImplementedError", "Not attempted"),
    ],
)
def test_without_source_what_is_provable_is_still_said(body, must):
    exec(function("gelu", body), namespace := {})
    assert must in tfcourse.check(namespace["gelu"]).summary


def test_advice_runs_none_of_the_learners_code_again():
    runs = []

    class Holder:
        @property
        def size(self):
            runs.append("property")
            return 7

    def helper(x):
        runs.append("helper")
        return x

    def gelu(x):
        runs.append("answer")
        return helper(x).reshape(Holder().size, 1000)

    tfcourse.check(gelu)
    assert runs.count("answer") == runs.count("helper") == runs.count("property") > 0


def test_grading_tells_a_starter_from_a_leftover_raise():
    def attempts(name, source):
        return Program(parse_cells([source], "answers")).attempts(name)

    assert not any(attempts(name, load_key(name).starter) for name in exercise_names())
    assert attempts("gelu", function("gelu", "print(np.tanh(x))¶raise NotImplementedError"))
    assert attempts("Block", block("raise NotImplementedError", "return x"))
