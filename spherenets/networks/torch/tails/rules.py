"""The size of each operation's result, from the sizes of its arguments. An operation with no rule has no bound."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import fx

from spherenets.networks.deep.variances import activated_norms, times
from spherenets.networks.torch.elementwise import activation_at
from spherenets.networks.torch.graph import arguments, name_of, shape_of, where
from spherenets.networks.torch.operands import Operands, applied
from spherenets.networks.torch.tails.sizes import (
    Fresh,
    Size,
    holder,
    of_drawn,
    of_fixed,
    of_fresh,
    operator_squares,
    plus,
    product,
)


class Sizes:
    """The `Size` of every tensor of a graph. One of an operation with several results is found at its `getitem`."""

    def __init__(self, operands: Operands) -> None:
        self.operands, self._known = operands, dict[fx.Node, Size]()
        for node in operands.graph.nodes:
            if torch.is_tensor(node.meta.get("val")):
                with np.errstate(over="ignore", invalid="ignore"):
                    self._known[node] = self._size(node).tightened()

    def __getitem__(self, argument: Any) -> Size:
        return self._known[argument] if isinstance(argument, fx.Node) else of_fixed(argument)

    def _size(self, node: fx.Node) -> Size:
        operands, count = self.operands, _count(node)
        if not count:
            return of_fixed(torch.empty(0))
        if node in operands.values:
            return of_fixed(operands.values[node])
        if drawn := operands.drawn(node):
            return of_drawn(drawn, count)
        if step := operands.passed_on(node):
            return self[step[0]].scaled(step[1])
        if node.meta["val"].dtype == torch.bool:
            return Size(count, largest=1.0)
        maker = node.all_input_nodes[0] if name_of(node) == "getitem" else node
        if rule := RULES.get(name_of(maker)):
            return rule(self, node, arguments(maker))
        return _activation(self, node)

    def culprit(self, node: fx.Node) -> str:
        """The first operation on the way to the node whose result has no second moment of its squares."""
        unknown = (x for x in node.all_input_nodes if x not in self._known or np.isinf(self[x].squares[1]))
        if earlier := next(unknown, None):
            return self.culprit(earlier)
        return leaf.name if (leaf := self.operands.graph.leaves.get(node)) else where(node)

    def spread(self, argument: Any, node: fx.Node) -> Size:
        return self[argument].spread_to(_count(node))

    def draws(self, argument: Any) -> frozenset[int]:
        return self.operands.draws[argument] if isinstance(argument, fx.Node) else frozenset()


Given = dict[str, Any]
Rule = Callable[[Sizes, fx.Node, Given], Size]


def _count(node: fx.Node) -> int:
    return node.meta["val"].numel()


def _activation(sizes: Sizes, node: fx.Node) -> Size:
    if node.op == "placeholder" or not (sigma := activation_at(node, sizes.operands.graph.leaves)):
        return Size(_count(node))
    [below] = (sizes.spread(x, node) for x in node.all_input_nodes if x not in sizes.operands.values)
    means, largest = activated_norms(sigma.facts, below.squares / below.entries, None, below.largest)
    if fresh := below.fresh:
        means = np.minimum(means, activated_norms(sigma.facts, fresh.variances / below.entries, fresh.width)[0])
    return Size(below.entries, below.entries * means, largest)


def _sum(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    terms = (given["other"], given["self"]) if name_of(node) == "rsub" else (given["self"], given["other"])
    one, other = sizes.spread(terms[0], node), sizes.spread(terms[1], node).scaled(given["alpha"])
    options = [
        plus(new, old, bool(new.fresh and not new.fresh.draws & sizes.draws(term)))
        for new, old, term in ((one, other, terms[1]), (other, one, terms[0]))
    ]
    return min(options, key=lambda size: size.fresh is None)._replace(
        squares=np.minimum(options[0].squares, options[1].squares)
    )


def _product(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    return product(sizes.spread(given["self"], node), sizes.spread(given["other"], node))


def _quotient(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    divisor = sizes.operands.values.get(other) if isinstance(other := given["other"], fx.Node) else torch.tensor(other)
    if divisor is None or given.get("rounding_mode"):
        return Size(_count(node))
    return sizes.spread(given["self"], node).scaled(of_fixed(1 / divisor.double()).largest)


def _choice(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    """Each entry is one of two."""
    one, other = (sizes.spread(given[name], node) for name in ("self", "value" if "value" in given else "other"))
    return Size(one.entries, one.squares + other.squares, max(one.largest, other.largest))


def _dropout(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    return sizes[node.args[0]].scaled(1 / (1 - given["p"]) if given["p"] < 1 else 0)


def _weighted(
    sizes: Sizes, node: fx.Node, source: fx.Node, matrix: fx.Node, bias: fx.Node | None, width: int, reuse: int = 1,
    groups: int = 1,
) -> Size:  # fmt: skip
    """A matrix with `width` rows in each group, applied to vectors that use an entry of `source` `reuse` times."""
    weights, count, below = sizes.operands.drawn(matrix), _count(node), reuse * sizes[source].squares
    columns, rows = _count(matrix) // (width * groups), width * groups
    if weights and weights.independent and not weights.mean and not weights.draws & sizes.draws(source):
        fresh = Fresh(weights.deviation**2 * width * below, width, weights.draws)
        biases = None if bias is None else sizes.operands.drawn(bias)
        tied = weights.draws | sizes.draws(source)
        if bias and biases and biases.independent and not (biases.mean or biases.draws & tied) and _count(bias) == rows:
            variances = fresh.variances + biases.deviation**2 * count
            return of_fresh(count, Fresh(variances, width, weights.draws | biases.draws))
        found = of_fresh(count, fresh)
    elif weights and weights.independent:
        found = Size(count, holder(below, operator_squares(weights, rows, columns)))
    elif weights and _is_orthogonal(sizes, matrix, weights.deviation**2 * max(rows, columns), rows):
        found = Size(count, weights.deviation**2 * max(rows, columns) * below)
    else:
        entries = sizes[matrix]
        bounded = times(rows * columns * entries.largest**2, below)
        found = Size(count, np.minimum(holder(below, entries.squares), bounded))
    return found if bias is None else plus(found, sizes.spread(bias, node))


def _is_orthogonal(sizes: Sizes, matrix: fx.Node, square: float, rows: int) -> bool:
    """Whether it is used in the shape in which it was made so. One module shows that."""
    graph = sizes.operands.graph
    value = graph.function(matrix)(graph.builder.module, sizes.operands.values[graph.input]).detach().double()
    flat = value.reshape(len(value), -1)
    return rows in flat.shape and math.isclose(float(torch.linalg.matrix_norm(flat, 2)) ** 2, square, rel_tol=1e-5)


def _linear(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    width = _count(given["weight"]) // shape_of(given["input"])[-1]
    return _weighted(sizes, node, given["input"], given["weight"], given["bias"], width)


def _matrix_product(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    left, right = list(given.values())[:2]
    inner = shape_of(left)[-1]
    for source, matrix in ((left, right), (right, left)):
        if len(shape_of(matrix)) <= 2 and sizes.operands.drawn(matrix):
            return _weighted(sizes, node, source, matrix, None, _count(matrix) // inner)
    if min(len(shape_of(left)), len(shape_of(right))) < 2:
        return Size(_count(node), holder(sizes[left].squares, sizes[right].squares))
    # Each pair of matrices has |A B| <= |A| |B|, in the Frobenius norm.
    pairs, (rows, columns) = math.prod(shape_of(node)[:-2]), shape_of(node)[-2:]
    one, other = sizes[left].spread_to(pairs * rows * inner), sizes[right].spread_to(pairs * inner * columns)
    bounded = inner * np.minimum(
        times(rows * one.largest**2, other.squares), times(columns * other.largest**2, one.squares)
    )
    return Size(_count(node), np.minimum(holder(one.squares, other.squares), bounded))


def _addmm(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    if (given["alpha"], given["beta"]) != (1, 1) or shape_of(given["self"]) != shape_of(node)[1:]:
        return Size(_count(node))
    return _weighted(sizes, node, given["mat1"], given["mat2"], given["self"], shape_of(node)[1])


def _overlap(kernel: Any, stride: Any, dilation: Any, axes: int) -> int:
    """At most how many windows hold one position."""
    lengths, steps, gaps = (np.broadcast_to(value, axes) for value in (kernel, stride or kernel, dilation))
    return int(np.prod(np.where(gaps > 1, lengths, -(-lengths // steps))))


def _convolution(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    channels, _, *kernel = shape_of(given["weight"])
    reuse, groups = _overlap(kernel, given["stride"] or 1, given["dilation"] or 1, len(kernel)), given["groups"]
    return _weighted(sizes, node, given["input"], given["weight"], given["bias"], channels // groups, reuse, groups)


def _embedding(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    table, count = sizes.operands.drawn(given["weight"]), _count(node)
    if not table or table.mean or not table.independent or table.draws & sizes.draws(given["indices"]):
        return sizes[given["weight"]].scaled(math.sqrt(_count(given["indices"])))._replace(entries=count, fresh=None)
    variances = np.full_like(sizes[given["weight"]].squares, count * table.deviation**2)
    return of_fresh(count, Fresh(variances, shape_of(node)[-1], table.draws))


def _normalisation(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    """With statistics of its own, its mean square is at most 1 whatever it is given."""
    count, values = _count(node), sizes.operands.values
    if given.get("training", given.get("use_input_stats", True)):
        size = Size(count, np.full_like(sizes[given["input"]].squares, count))
    elif given["running_mean"] in values and given["running_var"] in values:
        centred = plus(sizes[given["input"]], sizes.spread(given["running_mean"], node))
        size = centred.scaled(1 / math.sqrt(float(values[given["running_var"]].min()) + given["eps"]))
    else:
        return Size(count)
    if (gain := given["weight"]) is not None:
        size = size.scaled(sizes[gain].largest) if gain in values else product(size, sizes.spread(gain, node))
    return size if given.get("bias") is None else plus(size, sizes.spread(given["bias"], node))


def _averaging(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    """Schur's test: a matrix with no negative entry has a squared norm of at most its largest row sum times its largest
    column sum. The operation and its gradient give those sums.
    """
    maker, values = node.all_input_nodes[0] if name_of(node) == "getitem" else node, sizes.operands.values
    joins = "tensors" in given  # then whole numbers are entries too, and otherwise they are indices
    parts = [x for x in maker.all_input_nodes if joins or x.meta["val"].is_floating_point()]
    if given.get("value") or any(x not in parts and x not in values for x in maker.all_input_nodes):
        return Size(_count(node))
    with torch.inference_mode(False), torch.enable_grad():
        ones = {x: torch.ones(shape_of(x), dtype=torch.float64, requires_grad=True) for x in parts}
        result = applied(maker, values | ones)
        result = result if maker is node else result[node.args[1]]
        columns = torch.autograd.grad(result.sum(), list(ones.values()), materialize_grads=True)
    row = float(result.detach().max())
    most = (of_fixed(sums).largest for sums in columns)
    squares = sum(times(row * column, sizes[x].squares) for x, column in zip(parts, most, strict=True))
    return Size(_count(node), np.asarray(squares), row * max(sizes[x].largest for x in parts))


def _selection(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    """Each position has the same bound after a LayerNorm with fixed parameters."""
    below, found = given["self"], _averaging(sizes, node, given)
    if name_of(below) in ("layer_norm", "rms_norm") and all(
        x in sizes.operands.values for x in below.all_input_nodes[1:]
    ):
        axes = len(shape_of(below))
        if given["dim"] % axes < axes - len(arguments(below)["normalized_shape"]):
            return found._replace(squares=sizes[below].squares * _count(node) / _count(below))
    return found


def _maximum(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    """A square of the result is one of those in its window."""
    if "other" in given:
        return _choice(sizes, node, given)
    if not node.meta["val"].is_floating_point():
        return Size(_count(node))
    below, reuse = given["self"], 1
    if "kernel_size" in given:
        axes = int(name_of(node.all_input_nodes[0] if name_of(node) == "getitem" else node)[len("max_pool")])
        reuse = _overlap(given["kernel_size"], given["stride"], given["dilation"] or 1, axes)
    elif "output_size" in given:
        pairs = zip(shape_of(below), shape_of(node), strict=True)
        reuse = math.prod(math.ceil(new / old) + 1 if old % new else 1 for old, new in pairs)
    return Size(_count(node), reuse * sizes[below].squares, sizes[below].largest)


def _attention(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    """Each query gets a weighted mean of the values."""
    values = sizes[given["value"]].scaled(1 / (1 - given["dropout_p"]) if given["dropout_p"] < 1 else 0)
    queries_to_a_head = _count(node) * shape_of(given["value"])[-2] / values.entries
    return Size(_count(node), queries_to_a_head * values.squares, values.largest)


def _recurrent(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    """A hidden state is a weighted mean of a tanh and of the state before it. An LSTM's cell has no such bound."""
    states = given["hx"] if isinstance(given["hx"], list | tuple) else [given["hx"]]
    is_cell = len(states) > 1 and node.args[1] == (2 if "params" in given else 1)
    if is_cell or len({shape_of(state) for state in states}) > 1:  # or the state is projected
        return Size(_count(node))
    return Size(_count(node), largest=max(1.0, sizes[states[0]].largest if len(states) == 1 else 0.0))


def _within_one(sizes: Sizes, node: fx.Node, given: Given) -> Size:
    return Size(_count(node), largest=1.0)


def _for_axes(*patterns: str) -> tuple[str, ...]:
    return tuple(pattern.format(axes) for pattern in patterns for axes in (1, 2, 3))


_BY_RULE: dict[Rule, tuple[str, ...]] = {
    _sum: ("add", "sub", "rsub"),
    _product: ("mul",),
    _quotient: ("div",),
    _choice: ("where", "masked_fill", "maximum", "minimum"),
    _dropout: ("dropout", "feature_dropout"),
    _linear: ("linear",),
    _matrix_product: ("matmul", "mm", "mv", "bmm"),
    _addmm: ("addmm",),
    _convolution: _for_axes("conv{}d"),
    _embedding: ("embedding",),
    _normalisation: ("layer_norm", "rms_norm", "batch_norm", "group_norm", "instance_norm"),
    _averaging: (
        *("mean", "sum", "cumsum", "cat", "concat", "stack", "split", "split_with_sizes", "chunk", "unbind", "narrow"),
        *("index", "index_select", "gather", "expand", "repeat", "pad", "unfold", "im2col", "pixel_shuffle"),
        *_for_axes("avg_pool{}d", "adaptive_avg_pool{}d", "upsample_nearest{}d"),
        "upsample_bilinear2d",
    ),
    _selection: ("select", "slice"),
    _maximum: ("max", "min", "amax", "amin", *_for_axes("max_pool{}d", "adaptive_max_pool{}d")),
    _attention: ("scaled_dot_product_attention",),
    _recurrent: ("lstm", "gru", "rnn_tanh", "lstm_cell", "gru_cell", "rnn_tanh_cell"),
    _within_one: ("softmax", "bernoulli", "rand", "rand_like"),
}
RULES = {name: rule for rule, names in _BY_RULE.items() for name in names}
