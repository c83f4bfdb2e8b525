"""Brackets for PyTorch models."""

import time

from sklearn.datasets import load_digits

import spherenets as sn
from spherenets.distances.bracket import outward


def models() -> None:
    """`sn.w2` on the first digits, at the default effort. The second three have He's weights, the last no kernel."""
    from papers import models as zoo

    builds = zoo.normalised, zoo.residual, zoo.convolutional
    cases = [(build, 128, 10) for build in (*builds, *map(zoo.with_he_weights, builds))]
    for build, width, rows in cases + [(build, 32, 4) for build in (zoo.resnet, zoo.Transformer, zoo.Recurrent)]:
        start = time.perf_counter()
        found = sn.w2(sn.TorchNetwork(build, width), load_digits().data[:rows] / 16, rng=0)
        ends = " .. ".join(outward(getattr(found, side) / (found.scale or 1), side, 2) for side in ("lower", "upper"))
        ratio, seconds = found.upper / (found.lower or float("nan")), time.perf_counter() - start
        print(f"{build.__name__}, width {width}, {rows} rows: {ends}, ratio {ratio:.1f}, {seconds:.0f} s", flush=True)
