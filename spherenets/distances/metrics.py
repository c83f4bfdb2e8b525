"""Each metric is a domain and a table of methods."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from spherenets._support.checks import choice
from spherenets.distances import proved
from spherenets.distances.advice import through_spectra, to_narrow
from spherenets.distances.divergence import norm_witness, pairs, rows, sampled_mixture, support
from spherenets.distances.functions import sphere
from spherenets.distances.functions.adaptor import METHODS as THROUGH_GRIDS
from spherenets.distances.l2 import (
    angular,
    asymptote,
    by_degree,
    independent,
    lattice,
    projection,
    sign_witness,
    stein,
    truncation,
)  # fmt: skip
from spherenets.distances.l2.adaptor import METHODS as THROUGH_HARMONICS
from spherenets.distances.l2.gaussian import equals_its_limit
from spherenets.distances.l2.local.bound import LOCAL, NOT_REPLACED
from spherenets.distances.l2.posterior_flow.bound import POSTERIOR_FLOW
from spherenets.distances.l2.second_order.bound import SECOND_ORDER
from spherenets.distances.l2.spectra import bounds as spectra
from spherenets.distances.method import Metric, Need, Problem, given
from spherenets.distances.mixture.bounds import FLOW as MIXTURE_FLOW
from spherenets.distances.needs import NEURON
from spherenets.distances.points import (
    any_gaussian,
    basteri_trevisan,
    floor,
    from_sphere,
    limit,
    moments,
    output_layer,
    poincare,
)
from spherenets.distances.points.adaptor import METHODS as THROUGH_MIXTURES
from spherenets.distances.points.hypotheses import LAST_LAYER, LAYERS
from spherenets.distances.points.posterior_flow.bound import POSTERIOR_FLOW as FLOW_AT_POINTS
from spherenets.distances.sup import independent as sup_independent
from spherenets.distances.sup import linear, spikes
from spherenets.distances.sup import lower as sup_lower
from spherenets.distances.sup.paths import SUP_LOCAL, SUP_SECOND_ORDER
from spherenets.distances.sup.sampled import flat, flow, suprema, velocity
from spherenets.distances.sup.sampled import spectra as sup_spectra
from spherenets.distances.trained import course, gap, start
from spherenets.distances.trained.readout import READOUT_MIXTURE
from spherenets.distances.trained.witness import SPREAD, WAVES
from spherenets.networks.domains import Points, Sphere
from spherenets.networks.interface import is_trained
from spherenets.networks.two_layer.harmonics.spectrum import mean_square
from spherenets.networks.two_layer.network import Network

# Raise it when a method changes what it gives. Studies store it with each cell.
REVISION = 9
# Revisions that could give a wrong bound. Studies compute their cells again.
WRONG_REVISIONS: frozenset[int] = frozenset(range(1, 9))


def _root_mean_square(problem: Problem[Network]) -> float:
    return math.sqrt(mean_square(problem.network.neuron, problem.network.dim))


def _with_neuron(function: Callable[..., Any], otherwise: Callable[..., Any] = lambda *known: None) -> Any:
    """One of two functions, whose first argument is the problem."""
    return lambda problem, *rest: (function if NEURON.holds(problem) else otherwise)(problem, *rest)


_SHARPER = (LOCAL.name, SECOND_ORDER.name)
_FOR_A_NEURON = (
    projection.ONE_POINT,
    by_degree.BY_DEGREE,
    lattice.LATTICE,
    independent.INDEPENDENT,
    LOCAL,
    *given(NOT_REPLACED, SECOND_ORDER),
    replace(stein.STEIN, instead_of=_SHARPER),
    angular.ANGULAR,
    replace(angular.FOR_SIGNS, instead_of=(*_SHARPER, stein.STEIN.name, angular.ANGULAR.name)),
    truncation.HERMITE,
    POSTERIOR_FLOW,
    sign_witness.SIGN_WITNESS,
    spectra.LOWER,
    spectra.UPPER,
    *THROUGH_HARMONICS.values(),
    *proved.FOR_WF_2,
)
_FOR_LAYERS = (moments.NO_WITNESS, sphere.SECOND_MOMENTS, sphere.INDEPENDENT, sphere.POINCARE, *THROUGH_GRIDS.values())
_LAYERS_ALONE = Need("layers, and no neuron", lambda p: not NEURON.holds(p) and LAYERS.holds(p))
WF_2 = Metric(
    "wf2",
    "WF_2",
    Sphere,
    ("a Network or a DeepNetwork", "neuron", "stack"),
    methods=(*given(NEURON, *_FOR_A_NEURON), *given(_LAYERS_ALONE, *_FOR_LAYERS)),
    scale=_with_neuron(_root_mean_square, sphere.scale),
    default_effort=lambda readout: float(readout.is_gaussian),
    asymptote=_with_neuron(asymptote.asymptote),
    advice=_with_neuron(through_spectra, to_narrow),
    vanishes=_with_neuron(equals_its_limit),
)
WF_INF = Metric(
    "wfinf",
    "WF_inf",
    Sphere,
    ("a Network", "neuron"),
    methods=(
        sup_lower.ONE_POINT,
        sup_lower.BY_DEGREE,
        sup_lower.LATTICE,
        spikes.SPIKES,
        sup_independent.INDEPENDENT,
        SUP_SECOND_ORDER,
        SUP_LOCAL,
        linear.LINEAR_PART,
        proved.CONCENTRATION,
        flow.FLOW,
        *velocity.METHODS,
        sup_spectra.LOWER,
        sup_spectra.UPPER,
        suprema.SUPREMA,
        flat.FLAT,
        *proved.FOR_WF_INF,
    ),
    scale=_root_mean_square,
    vanishes=equals_its_limit,
)
_AT_POINTS = ("a Network, a DeepNetwork, a FeatureNetwork or a TorchNetwork", "stack", "draws", "at_points")
# The two flows cost the same, so a problem at points gets the one that does better on it.
_TINY = Need(
    "at most 2 inputs, and a layer narrower than 16",
    lambda p: p.domain.count <= 2 and min(p.network.hidden_widths, default=16) < 16,
)
_SAMPLED_AT_POINTS = (
    *(method for bound, method in THROUGH_MIXTURES.items() if bound is not MIXTURE_FLOW),
    *given(_TINY, THROUGH_MIXTURES[MIXTURE_FLOW]),
    *given(Need("more than 2 inputs, or no layer narrower than 16", lambda p: not _TINY.holds(p)), FLOW_AT_POINTS),
)


def _if_trained(problem: Problem[Any]) -> tuple[Metric, Problem[Any]] | None:
    if not is_trained(trained := problem.network):
        return None
    return (TRAINED_W_2, problem) if trained.steps else (W_2, Problem(trained.network, problem.domain))


W_2 = Metric(
    "w2",
    "W_2",
    Points,
    (*_AT_POINTS, "linearisation"),
    methods=(
        moments.NO_WITNESS,
        *given(
            LAYERS, moments.SECOND_MOMENTS, moments.INDEPENDENT, basteri_trevisan.BASTERI_TREVISAN, poincare.POINCARE
        ),
        *given(NEURON, *from_sphere.methods(WF_2)),
        moments.FROM_MEAN_SQUARE,
        *given(LAST_LAYER, *_SAMPLED_AT_POINTS, output_layer.PRODUCT_WITNESS),
        any_gaussian.FOR_W_2,
    ),
    floor=floor.floor,
    scale=limit.scale,
    default_effort=lambda readout: 1.0,
    advice=to_narrow,
    instead=_if_trained,
)
TRAINED_W_2 = Metric(
    W_2.key,
    W_2.name,
    Points,
    ("a Trained network", "linearisation"),
    methods=(moments.NO_WITNESS, start.method(W_2), READOUT_MIXTURE, WAVES, SPREAD),
    scale=lambda problem: course.prediction(problem).scale,
    default_effort=lambda readout: 1.0,
    floor=lambda problem, draws: course.remark(problem),
    advice=start.why_wide,
)
GAP = replace(TRAINED_W_2, key="gap", name="gap", methods=(moments.NO_WITNESS, *gap.METHODS))
TV = Metric(
    "tv",
    "TV",
    Points,
    _AT_POINTS,
    methods=(
        moments.NO_WITNESS,
        *given(LAYERS, support.SINGULAR_TV),
        support.AT_MOST_ONE,
        *given(LAST_LAYER, sampled_mixture.FOR_TV, pairs.FOR_TV, norm_witness.FOR_TV),
        any_gaussian.FOR_TV,
    ),
    scale=lambda problem: 1.0,
    default_effort=lambda readout: 1.0,
    advice=to_narrow,
    simplified=rows.distinct,
    vanishes=rows.is_zero,
    floor=floor.remark,
)
KL = replace(
    TV,
    key="kl",
    name="KL",
    methods=(
        moments.NO_WITNESS,
        *given(LAYERS, support.SINGULAR_KL, support.SINGULAR_PART),
        *given(LAST_LAYER, sampled_mixture.FOR_KL, pairs.FOR_KL, pairs.CONVEXITY, norm_witness.FOR_KL),
        any_gaussian.FOR_KL,
    ),
)
METRICS = {metric.key: metric for metric in (WF_2, WF_INF, W_2, TV, KL, GAP)}
TABLES = (*METRICS.values(), TRAINED_W_2)  # every table of methods


def metric_named(name: Any, *domains: type) -> Metric:
    options = {metric.key: metric for metric in METRICS.values() if metric.domain in domains}
    word = str(name).replace("_", "")
    if Points not in domains and (known := METRICS.get(word.lower())) and known.domain is Points:
        raise ValueError(f"the metric {known.key} needs points; on the whole sphere there is {' or '.join(options)}")
    return options[choice("metric", word, options)]
