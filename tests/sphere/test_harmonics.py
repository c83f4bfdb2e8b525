import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial

import spherenets as sn
import tensors
from spherenets.sphere.gegenbauer import orthonormal
from spherenets.sphere.harmonics import degrees_of
from spherenets.sphere.points import uniform_points


@pytest.mark.parametrize(("dim", "degree"), [(2, 40), (3, 20), (5, 6), (10, 2)])
def test_harmonics_are_orthonormal(dim, degree):
    grid = sn.Grid.gauss(dim, 2 * degree)
    values = sn.harmonics(grid.points, degree)
    assert np.abs(values.T * grid.weights @ values - np.eye(values.shape[1])).max() < 1e-12


@pytest.mark.parametrize(("dim", "degree"), [(3, 700), (10, 6), (200, 2)])
def test_the_addition_theorem(dim, degree):
    points = np.vstack([uniform_points(dim, 2, np.random.default_rng(0)), np.eye(dim)[-1]])
    top = sn.harmonics(points, degree)[:, degrees_of(dim, degree) == degree]
    expected = orthonormal(dim, degree, np.where(np.eye(3), 1, points @ points.T))[-1] / np.sqrt(top.shape[1])
    assert top @ top.T / top.shape[1] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    "make",
    [lambda: sn.Grid.circle(7), lambda: sn.Grid.gauss(3, 9), lambda: sn.Grid.gauss(5, 8), lambda: sn.Grid.healpix(4)],
)
def test_the_covering_radius_against_the_convex_hull(make):
    grid = make()
    true_radius = np.arccos(-spatial.ConvexHull(grid.points).equations[:, -1].max())
    assert true_radius <= grid.covering_radius <= 1.7 * true_radius
    assert grid.weights.sum() == pytest.approx(1)


def test_series_go_to_and_from_healpy_and_grids():
    hp = pytest.importorskip("healpy")
    series = sn.HarmonicSeries(3, 8, np.random.default_rng(0).normal(size=(2, 81)))
    values, grid = series(sn.Grid.healpix(4).points), sn.Grid.gauss(3, 16)
    assert series.to_map(4) == pytest.approx(values, abs=1e-12)
    assert hp.alm2cl(series.to_alm()[0])[2] == pytest.approx(4 * np.pi * np.mean(series.coefficients[0, 4:9] ** 2))
    for copy in (
        sn.HarmonicSeries.from_alm(series.to_alm()),
        sn.HarmonicSeries.from_map(values, 8),
        sn.HarmonicSeries.from_values(grid, series(grid.points), 8),
    ):
        assert copy.coefficients == pytest.approx(series.coefficients, abs=1e-10)
    with pytest.raises(ValueError, match="beyond what nside 4 resolves"):
        sn.HarmonicSeries.from_map(values, 9)


def test_without_healpy_only_healpix_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "healpy", None)
    with pytest.raises(ImportError, match="needs healpy"):
        sn.Grid.healpix(2)
    assert sn.HarmonicSeries(3, 0, [1.0]).to_alm() == pytest.approx([np.sqrt(4 * np.pi)])


@given(st.integers(2, 5), st.integers(0, 1000))
def test_suprema_of_quadratic_forms_enclose_the_eigenvalue(dim, seed):
    matrix = np.random.default_rng(seed).normal(size=(dim, dim))
    found = sn.TensorSeries(dim, {2: tensors.SymmetricTensor.from_dense(matrix + matrix.T)}).supremum()
    assert found.lower <= np.abs(np.linalg.eigvalsh(matrix + matrix.T)).max() <= found.upper <= 1.001 * found.lower


def test_a_lipschitz_supremum_finds_a_narrow_peak():
    peak = np.array([2, -3, 6]) / 7
    found = sn.supremum(lambda x: np.maximum(1 - 40 * np.linalg.norm(x - peak, axis=1), 0), 3, lipschitz=40)
    assert 0.999 <= found.lower <= 1 <= found.upper <= 1.001


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sn.Grid.gauss(10, 40), "grid points .* degree 9 would fit"),
        (lambda: sn.Grid.healpix(2**14), "nside 1,672 would fit"),
        (lambda: sn.harmonics(np.eye(784), 4), "harmonics .* degree 2 would fit"),
        (lambda: sn.HarmonicSeries.from_values(sn.Grid.circle(8), np.ones(8), 4), "beyond what the grid resolves"),
        (lambda: sn.supremum(np.sum, 30, degree=4), "would fit"),
        (lambda: sn.supremum(np.sum, 3), "degree or its Lipschitz"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_empty_healpix_maps():
    pytest.importorskip("healpy")
    with pytest.raises(ValueError, match=r"12 nside\^2 pixels, not 0"):
        sn.HarmonicSeries.from_map([], 0)
    none = sn.HarmonicSeries.from_map(np.empty((0, 12)), 1)
    assert (none.coefficients.shape, none.to_map(2).shape) == ((0, 4), (0, 48))
