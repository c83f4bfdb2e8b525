"""A model's kernels, read from its graph with one rule for each operation.

`reading` walks the graph, and `table` names each operation's rule. A rule takes and gives the `values`: a constant, a
parameter, or a view whose every entry is labelled with its row, site and channel in one of the `parts`. The rules are
in `moves`, `data`, `weights`, `entries`, `sums`, `pooling`, `layers` and `norms`. Their mathematics is in
`spherenets.kernels`.
"""

from spherenets.networks.torch.rules.reading import Recipe, recipe

__all__ = ["Recipe", "recipe"]
