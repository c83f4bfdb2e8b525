"""Each metric is a domain and a table of methods."""

import math
from dataclasses import replace
from typing import Any

from spherenets._support.checks import choice
from spherenets.distances import proved
from spherenets.distances.advice import to_narrow
from spherenets.distances.divergence import norm_witness, pairs, rows, sampled_mixture, support
from spherenets.distances.functions import grids, sphere
from spherenets.distances.l2 import (
    angular,
    asymptote,
    by_degree,
    gaussian_readout,
    independent,
    lattice,
    projection,
    sign_witness,
    stein,
    truncation,
)  # fmt: skip
from spherenets.distances.l2.gaussian import equals_its_limit
from spherenets.distances.l2.posterior_flow.bound import POSTERIOR_FLOW
from spherenets.distances.l2.second_order.bound import SECOND_ORDER
from spherenets.distances.l2.spectra import bounds as spectra
from spherenets.distances.method import Method, Metric, Need, Problem
from spherenets.distances.points import basteri_trevisan, floor, laws, limit, mixtures, moments, poincare
from spherenets.distances.sup import flat, flow, linear, spikes, suprema, velocity
from spherenets.distances.sup import independent as sup_independent
from spherenets.distances.sup import lower as sup_lower
from spherenets.distances.sup import spectra as sup_spectra
from spherenets.distances.sup import stein as sup_stein
from spherenets.distances.sup.second_order import SUP_SECOND_ORDER
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.domains import Points, Sphere, UnitSphere
from spherenets.networks.features.network import FeatureNetwork
from spherenets.networks.two_layer.harmonics.spectrum import mean_square
from spherenets.networks.two_layer.network import Network

# Raise it when a method changes what it gives. Studies store it with each cell.
REVISION = 8
# Revisions that could give a wrong bound. Studies compute their cells again.
WRONG_REVISIONS: frozenset[int] = frozenset(range(1, 8))


def _root_mean_square(problem: Problem[Network]) -> float:
    return math.sqrt(mean_square(problem.network.neuron, problem.network.dim))


WF_2 = Metric(
    "wf2",
    "WF_2",
    Network,
    Sphere,
    methods=(
        projection.ONE_POINT,
        by_degree.BY_DEGREE,
        lattice.LATTICE,
        independent.INDEPENDENT,
        stein.STEIN,
        angular.ANGULAR,
        angular.FOR_UNIFORM,
        SECOND_ORDER,
        truncation.HERMITE,
        POSTERIOR_FLOW,
        sign_witness.SIGN_WITNESS,
        spectra.LOWER,
        spectra.UPPER,
        gaussian_readout.BURES,
        gaussian_readout.MIXTURE_FLOW,
        gaussian_readout.ENTROPY,
        gaussian_readout.WITNESS,
        gaussian_readout.NORM_WITNESSES,
        *proved.FOR_WF_2,
    ),
    scale=_root_mean_square,
    default_effort=lambda readout: float(readout.is_gaussian),
    asymptote=asymptote.asymptote,
    advice=spectra.advice,
    vanishes=equals_its_limit,
)
WF_INF = Metric(
    "wfinf",
    "WF_inf",
    Network,
    Sphere,
    methods=(
        sup_lower.ONE_POINT,
        sup_lower.BY_DEGREE,
        sup_lower.LATTICE,
        spikes.SPIKES,
        sup_independent.INDEPENDENT,
        sup_stein.WEIGHTED,
        sup_stein.WITH_TAILS,
        SUP_SECOND_ORDER,
        linear.LINEAR_PART,
        proved.CONCENTRATION,
        flow.FLOW,
        velocity.VELOCITY,
        sup_spectra.LOWER,
        sup_spectra.UPPER,
        suprema.SUPREMA,
        flat.FLAT,
        *proved.FOR_WF_INF,
    ),
    scale=_root_mean_square,
    vanishes=equals_its_limit,
)
W_2 = Metric(
    "w2",
    "W_2",
    DeepNetwork,
    Points,
    methods=(
        moments.NO_WITNESS,
        moments.SECOND_MOMENTS,
        moments.INDEPENDENT,
        basteri_trevisan.BASTERI_TREVISAN,
        poincare.POINCARE,
        mixtures.BURES,
        mixtures.ENTROPY,
        mixtures.MIXTURE_FLOW,
        mixtures.WITNESS,
        mixtures.MARGINAL_WITNESSES,
        mixtures.NORM_WITNESSES,
        mixtures.PRODUCT_WITNESS,
    ),
    floor=floor.floor,
    scale=limit.scale,
    default_effort=lambda readout: 1.0,
    advice=to_narrow,
)
TV = Metric(
    "tv",
    "TV",
    DeepNetwork,
    Points,
    methods=(
        moments.NO_WITNESS,
        support.SINGULAR_TV,
        support.AT_MOST_ONE,
        sampled_mixture.FOR_TV,
        pairs.FOR_TV,
        norm_witness.FOR_TV,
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
        support.SINGULAR_KL,
        support.SINGULAR_PART,
        sampled_mixture.FOR_KL,
        pairs.FOR_KL,
        pairs.CONVEXITY,
        norm_witness.FOR_KL,
    ),
)
DEEP_WF_2 = Metric(
    "wf2",
    "WF_2",
    DeepNetwork,
    UnitSphere,
    methods=(moments.NO_WITNESS, sphere.SECOND_MOMENTS, sphere.INDEPENDENT, sphere.POINCARE, *grids.METHODS),
    scale=sphere.scale,
    default_effort=lambda readout: 1.0,
    advice=to_narrow,
)


def _for_features(metric: Metric, *deterministic: Method) -> Metric:
    """The methods that need only draws. A user's declaration takes the place of established moments.

    Lower sides need none, since their witnesses have floors, and nor does total variation, which is bounded.
    """

    def needs(method: Method) -> tuple[Need, ...]:
        kept = (need for need in method.needs if need not in (laws.GAUSSIAN_OUTPUT, mixtures.FOURTH_MOMENT))
        return (*kept, *[mixtures.DECLARED_MOMENTS] * (metric is W_2 and method.side == "upper"))

    sampling = [
        replace(method, needs=needs(method))
        for method in metric.methods
        if method.trust == "statistical"
        and method is not mixtures.PRODUCT_WITNESS
        and support.FLOORED not in method.needs
    ]
    methods = (moments.NO_WITNESS, *deterministic, *sampling)
    return Metric(
        metric.key, metric.name, FeatureNetwork, Points, methods, metric.scale, default_effort=metric.default_effort
    )


FOR_FEATURES = {W_2: _for_features(W_2), TV: _for_features(TV, support.AT_MOST_ONE), KL: _for_features(KL)}
METRICS = {metric.key: metric for metric in (WF_2, WF_INF, W_2, TV, KL)}  # those of studies
ALL_METRICS = (*METRICS.values(), DEEP_WF_2, *FOR_FEATURES.values())


def metric_named(name: Any, *domains: type) -> Metric:
    options = {metric.key: metric for metric in (*METRICS.values(), DEEP_WF_2) if metric.domain in domains}
    word = str(name).replace("_", "")
    if Points not in domains and (known := METRICS.get(word.lower())) and known.domain is Points:
        raise ValueError(f"the metric {known.key} needs points; on the whole sphere there is {' or '.join(options)}")
    return options[choice("metric", word, options)]
