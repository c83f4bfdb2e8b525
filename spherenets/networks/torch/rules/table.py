"""Each operation's rule, by its name in `aten`, and why some have none. A new rule is one function and one entry."""

from collections.abc import Callable
from typing import Any

from spherenets.networks.torch.rules import entries, layers, moves, norms, pooling, weights
from spherenets.networks.torch.rules.values import Step

Rule = Callable[[Step], Any]

_MOVES: dict[Rule, str] = {
    moves.keep: "clone contiguous alias lift_fresh_copy",
    moves.detach: "detach",
    moves.cast: "to _to_copy type_as",
    moves.reshape: "view reshape _unsafe_view flatten unflatten squeeze unsqueeze view_as reshape_as ravel",
    moves.expand: "expand expand_as broadcast_to",
    moves.move: (
        "t numpy_T mT transpose permute movedim moveaxis swapaxes swapdims flip roll select slice narrow index "
        "index_select split split_with_sizes chunk unbind unfold im2col repeat tile cat concat concatenate stack pad "
        "constant_pad_nd upsample_nearest1d upsample_nearest2d pixel_shuffle pixel_unshuffle"
    ),
}
_OTHERS: dict[Rule, str] = {
    layers.linear: "linear",
    layers.matmul: "matmul mm bmm mv dot",
    layers.addmm: "addmm addmv",
    weights.einsum: "einsum",
    layers.convolution: "conv1d conv2d conv3d",
    layers.embedding: "embedding",
    pooling.average: "avg_pool1d avg_pool2d avg_pool3d",
    pooling.adaptive_average: "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d",
    pooling.total: "sum mean",
    norms.layer_norm: "layer_norm rms_norm",
    norms.group_norm: "group_norm",
    norms.batch_norm: "batch_norm",
    norms.dropout: "dropout feature_dropout alpha_dropout feature_alpha_dropout",
    entries.prelu: "prelu",
}
# Every other operation that acts entry by entry goes to `entries.elementwise`.
RULES = {name: rule for rule, names in (_MOVES | _OTHERS).items() for name in names.split()}
MOVES = {name for names in _MOVES.values() for name in names.split()}

_WHY_NONE = {
    "max": "the largest of several correlated Gaussians has no kernel that follows from two of them at a time",
    "attention": "the weights of attention are random in the limit, which is then not Gaussian",
    "lstm gru rnn": "a recurrent layer uses its weights many times",
    "instance_norm": "it normalises over positions, which do not grow with the width",
}


def why_no_rule(name: str) -> str:
    return next((f": {why}" for words, why in _WHY_NONE.items() if set(words.split()) & {name, *name.split("_")}), "")
