"""Hold every bound against quadrature, on random formulas with far or thin features: random_formulas.py [COUNT] [SEED]

The quadrature is told where the features are. spherenets must find them.
"""

import math
import sys
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from quadratures import one_neuron, scale_mixture_distance
from scipy import special

import spherenets as sn
from spherenets._support.types import Array, Function

BASES: dict[str, Function] = {
    "1": np.ones_like,
    "t": lambda t: t,
    "t^2": np.square,
    "tanh(t)": np.tanh,
    "sign(t)": np.sign,
    "relu(t)": lambda t: t.clip(0),
    "silu(t)": lambda t: t * special.expit(t),
    "softplus(t)": lambda t: np.logaddexp(0, t),
}
FEATURES: dict[str, Function] = {
    "step(u)": lambda u: 1.0 * (u > 0),
    "step(u)-step(u-1)": lambda u: 1.0 * (u > 0) * (u <= 1),
    "step(1-abs(u)-tanh(u)^2)": lambda u: 1.0 * (np.abs(u) + np.tanh(u) ** 2 < 1),
    "exp(-u^2)": lambda u: np.exp(-u * u),
    "exp(-sqrt(1+u^2))": lambda u: np.exp(-np.hypot(1, u)),
    "1/(1+u^2)": lambda u: 1 / (1 + u * u),
    "relu(1-abs(u))": lambda u: (1 - np.abs(u)).clip(0),
    "sigmoid(u)": special.expit,
    "softplus(u)-softplus(u-3)": lambda u: np.logaddexp(0, u) - np.logaddexp(0, u - 3),
}
_OFFSETS = np.concatenate([[0, 0.66310532840648], np.arange(1, 9) / 2, 2.0 ** np.arange(2.5, 32, 0.5)])
_SLACK, _FLOOR = 3e-3, 1e-4  # the quadrature's own error, beside the distance and beside the scale


class Formula(NamedTuple):
    text: str
    function: Function
    breaks: Array
    deviation: float  # of the first layer, so that the feature is within its reach


def random_formula(rng: np.random.Generator) -> Formula:
    base, feature = (list(options)[rng.integers(len(options))] for options in (BASES, FEATURES))
    deviation, height, width = (float(f"{10 ** rng.uniform(*ends):.2g}") for ends in ((-1, 2.5), (-1, 4), (-5, 0)))
    place, width = round(deviation * rng.uniform(-7, 7), 3), float(f"{width * deviation:.2g}")
    text = f"{base}+{height}*({feature.replace('(u', '(@').replace('-u', '-@').replace('+u', '+@')})"
    return Formula(
        text.replace("@", f"((t-({place}))/{width})"),
        lambda t: BASES[base](t) + height * FEATURES[feature]((t - place) / width),
        np.concatenate([place + width * _OFFSETS, place - width * _OFFSETS, _OFFSETS, -_OFFSETS]),
        deviation,
    )


def deep_faults(formula: Formula, seed: int) -> list[str]:
    """One neuron at one input is a scale mixture."""
    values, masses = one_neuron(formula.function, formula.deviation, formula.breaks)
    network, point = sn.DeepNetwork(formula.text, [1], 1, 0), [[formula.deviation]]
    truth, variance = scale_mixture_distance(values**2, masses), masses @ values**2
    bracket, kernel = sn.w2(network, point, effort=0.01, level=0.9999, rng=seed), network.kernel(point)[0, 0]
    error = _SLACK * truth + _FLOOR * math.sqrt(variance)
    faults = [f"kernel {kernel} for {variance}"] * (not math.isclose(kernel, variance, rel_tol=1e-6))
    return faults + _outside(bracket, truth - error, truth + error)


def sphere_faults(formula: Formula, seed: int) -> list[str]:
    """The distance at one point is a lower limit, and independent draws give an upper one."""
    values, masses = one_neuron(formula.function, 1.0, formula.breaks)
    network = sn.Network(formula.text, (2, 3, 30)[seed % 3], 1, "gaussian")
    at_a_point, square = scale_mixture_distance(values**2, masses), masses @ values**2
    least, most = at_a_point * (1 - _SLACK) - _FLOOR * math.sqrt(square), math.sqrt(2 * square)
    bracket = sn.wf2(network, effort=0.01, level=0.9999, rng=seed)
    projected = max((b.value for b in bracket.bounds if b.method == "one-point projection"), default=0)
    faults = [f"projection {projected} above {at_a_point}"] * bool(
        projected > at_a_point * (1 + _SLACK) + _FLOOR * most
    )
    return faults + _outside(bracket, least, most)


def slope_faults(formula: Formula, seed: int) -> list[str]:
    t = np.unique(formula.breaks)
    rises = np.abs(np.diff(values := formula.function(t))) - 1e-9 * np.abs(values[1:])
    steepest, lipschitz = np.max(rises / np.diff(t)), sn.Activation(formula.text).facts.lipschitz
    return [f"Lipschitz {lipschitz} below {steepest}"] * bool(lipschitz is not None and lipschitz < steepest * 0.9999)


def _outside(bracket: sn.Bracket, low: float, high: float) -> list[str]:
    wrong = [b for b in bracket.bounds if (b.value > high if b.side == "lower" else b.value < low)]
    return [f"{b} misses {low:.4g} .. {high:.4g}" for b in wrong] + [n for n in bracket.notes if "withdrawn" in n]


def check(seed: int, faults: Callable[[Formula, int], list[str]]) -> str:
    """The outcome: "right", "refused", or what was wrong."""
    formula = random_formula(np.random.default_rng(seed))
    try:
        found = faults(formula, seed)
    except ValueError:
        return "refused"
    except ArithmeticError as error:
        found = [repr(error)]
    return f"seed {seed}, {formula.text} at {formula.deviation}: {'; '.join(found)}" if found else "right"


if __name__ == "__main__":
    count, first = (int(sys.argv[index]) if len(sys.argv) > index else usual for index, usual in ((1, 1000), (2, 0)))
    tally = Counter[str]()
    for seed in range(first, first + count):
        for faults in (deep_faults, slope_faults, sphere_faults)[: 2 if seed % 5 else 3]:  # the sphere is slow
            if (outcome := check(seed, faults)) not in ("right", "refused"):
                print(outcome, flush=True)
            tally[f"{faults.__name__}: {outcome if outcome in ('right', 'refused') else 'wrong'}"] += 1
    print(*(f"{name} {number}" for name, number in sorted(tally.items())), sep="\n")
    sys.exit(any("wrong" in name for name in tally))
