"""One network beside its Gaussian twin, as curves or as maps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spherenets._support.types import Array, Seed
from spherenets.distances.empirical.twins import Twins, twins
from spherenets.networks.two_layer.network import Network
from spherenets.sphere.grids import Grid
from spherenets.sphere.points import uniform_points
from spherenets.studies.figures.twins import curves_figure, maps_figure
from spherenets.studies.sweeps.sweep import in_words
from tensors.checks import as_generator, reserve

# Some thousands of points in all, since the coupling takes the kernel's eigenvectors there
_CIRCLE_POINTS, _MAP_DEGREE, _SLICE_DEGREE, _ELSEWHERE = 720, 67, 51, 1200
_SLICE_SHARE = 1e-3  # the slice has no area, so the coupling should hardly favour it


@dataclass(frozen=True, eq=False)
class Picture:
    network: Network
    shown: Grid  # in the first two or three coordinates
    pair: Twins

    @property
    def values(self) -> dict[str, Array]:
        network, twin = (part[0, : len(self.shown.points)] for part in (self.pair.networks, self.pair.limits))
        return {"network": network, "twin": twin, "difference": network - twin}

    @property
    def summary(self) -> str:
        l2, sup, count = self.pair.l2[0], self.pair.sup[0], self.pair.networks.shape[1]
        return f"this pair is {l2:.3g} apart in L2 and {sup:.3g} at most, measured at {count:,} points"

    def to_dict(self) -> dict[str, Any]:
        network, columns = self.network, dict(zip("xyz", self.shown.points.T, strict=False)) | self.values
        about = {"activation": network.activation.name, "dim": network.dim, "width": network.width}
        measured = {"l2": float(self.pair.l2[0]), "sup": float(self.pair.sup[0]), "points": self.pair.networks.shape[1]}
        rows = [dict(zip(columns, cells, strict=True)) for cells in np.transpose(list(columns.values())).tolist()]
        return about | {"readout": network.readout} | network.options | measured | {"rows": rows}

    def figure(self) -> Figure:
        network = self.network
        title = f"{network.activation.name}, dimension {network.dim}, width {network.width}, readout: {network.readout}"
        title += in_words(network.options)
        if network.dim == 2:
            return curves_figure(title, self.summary, self.values)
        return maps_figure(title + ", on a great 2-sphere" * (network.dim > 3), self.summary, self.shown, self.values)


def picture(network: Network, rng: Seed) -> Picture:
    generator = as_generator(rng)
    if network.dim <= 3:
        shown = coupled = Grid.circle(_CIRCLE_POINTS) if network.dim == 2 else Grid.gauss(3, _MAP_DEGREE)
    else:
        shown = Grid.gauss(3, _SLICE_DEGREE)
        reserve(f"points in dimension {network.dim:,}", 4 * (len(shown.points) + _ELSEWHERE) * network.dim)
        in_slice = np.pad(shown.points, [(0, 0), (0, network.dim - 3)])
        points = np.vstack([in_slice, uniform_points(network.dim, _ELSEWHERE, generator)])
        weights = np.append(_SLICE_SHARE * shown.weights, np.full(_ELSEWHERE, (1 - _SLICE_SHARE) / _ELSEWHERE))
        coupled = replace(shown, points=points, weights=weights, covering_radius=np.pi, exact_degree=0)
    return Picture(network, shown, twins(network, coupled, rng=generator))
