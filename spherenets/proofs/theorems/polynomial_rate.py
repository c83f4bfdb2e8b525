"""Rates of a polynomial network that hold in every dimension and at every width."""

from contextlib import suppress
from typing import Any, Self

import sympy as sp

from spherenets._support.checks import choice
from spherenets.activations.activation import ActivationLike
from spherenets.activations.formulas.balls import NoEnclosure
from spherenets.exact.polynomials import checked_algebra
from spherenets.exact.proved import TUSNADY
from spherenets.exact.reading import DIM, NoClosedForm, formula_of
from spherenets.networks.laws import Readout, exact_readout
from spherenets.proofs.inequality import trusted_in
from spherenets.proofs.language import quantities
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Claim, Verdict
from spherenets.proofs.language.sums import Survey, require_own_indices
from spherenets.proofs.language.symbol_ranges import Every, require_assumptions
from spherenets.proofs.language.typesetting import activation_latex, distance, formula
from spherenets.proofs.provers.endless import for_every, require_defined
from spherenets.proofs.provers.one_case import Relation, Undecided
from spherenets.proofs.provers.positivity import nonnegative

_NAMES = {"wf2": "WF_2", "wfinf": "WF_inf"}


class PolynomialRate(Claim):
    """metric^2 <= bound(n) / k for every n >= 2 and k >= 1, for a polynomial with rational coefficients.

    `bound` is a function of one SymPy symbol, the dimension, made of arithmetic and fractional powers. By default it is
    the one that Stein's method gives. A smaller one may be true as well, so it is left undecided and never refuted.
    """

    kind = "polynomial rate"

    def __init__(
        self, activation: ActivationLike, bound: Any = None, *, metric: str = "wf2", readout: str = "signs"
    ) -> None:
        self._activation, self._readout = quantities.label(activation), exact_readout(readout)
        self._metric = choice("metric", str(metric).replace("_", ""), _NAMES)
        self._known = stein_rate(self._activation, self._metric, self._readout)
        given = self._known if bound is None else sp.sympify(bound, strict=True)
        self._bound = _read_bound(given)
        network = f"{self._activation} with {self._readout.adjective} readouts"
        self.statement = f"{_NAMES[self._metric]}^2 <= C(n) / k for {network}, where C(n) = {terms.text(self._bound)}"
        self.scope = "for every whole n >= 2 and k >= 1"

    def statement_latex(self) -> str:
        return (
            rf"${distance(_NAMES[self._metric])}^2 \le C(n)/k$ for ${activation_latex(self._activation)}$ with "
            f"{self._readout.adjective} readouts, where $C(n) = {formula(self._bound)}$"
        )

    def data(self) -> dict[str, Any]:
        about = {"activation": self._activation, "metric": self._metric, "readout": self._readout.name}
        return about | {"bound": terms.tree_of(self._bound)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        bound = terms.expression(terms.checked(data["bound"]))
        return cls(str(data["activation"]), bound, metric=data["metric"], readout=data["readout"])

    def prove(self) -> Verdict:
        trusted = [quantities.STEIN, quantities.FUNK_HECKE]
        trusted += [quantities.TUSNADY] * self._readout.is_sign + [quantities.SUP_NORM] * (self._metric == "wfinf")
        known = terms.tree_of(self._known)
        try:
            failure, difference = self._compare(known)
        except Undecided as cause:
            return Verdict(self, "undecided", tuple(trusted), reason=str(cause))
        trusted = list(dict.fromkeys([*trusted, *trusted_in(terms.tree_of(self._bound))]))
        evidence = [{"stein_bound": known, "difference": difference}]
        if failure is not None:
            reason = f"Stein's bound is larger at n = {failure}, and no other is known for every width"
            return Verdict(self, "undecided", tuple(trusted), evidence, reason=reason)
        return Verdict(self, "proved", tuple(trusted), evidence)

    def _compare(self, known: terms.Tree) -> tuple[object, dict[str, Any]]:
        """The first dimension where the bound is below Stein's, if there is one, and the evidence."""
        bound = terms.tree_of(self._bound)
        with suppress(NoClosedForm, NoEnclosure):
            if all(node[0] != "sum" for node in terms.nodes(bound)):
                require_defined(list(terms.nodes(bound)), {DIM.name: DIM}, 2)
                return nonnegative(self._bound - self._known, 2)
        finding = for_every(Relation(known, "<=", bound), {}, DIM.name, 2)
        return None if finding.holds else finding.at[DIM.name], finding.evidence


def _read_bound(given: sp.Expr) -> sp.Expr:
    """The bound in the symbol n, as SymPy evaluates it."""
    tree, symbols = terms.tree_of(given), terms.variables(given)
    if len(free := terms.names(tree)) > 1 or len(symbols) > len({symbol.name for symbol in symbols}):
        raise ValueError(f"the bound may depend on the dimension only, not on {sorted(map(str, symbols))}")
    require_own_indices(tree, free)
    for name in free:
        tree = terms.substituted(tree, name, ["symbol", DIM.name])
    survey = Survey(terms.checked(tree), {DIM.name: Every(2)})
    bound = terms.expression(tree)
    for symbol in symbols:
        if symbol.name in free:
            require_assumptions(symbol, Every(2))
        else:
            survey.require_assumptions(symbol)
    if terms.ordered(terms.tree_of(bound)) != terms.ordered(tree) and not bound.has(sp.log, sp.exp, sp.pi, sp.E):
        _require_defined(tree)  # evaluating it may have cancelled a pole
    return bound


def _require_defined(tree: terms.Tree) -> None:
    with suppress(NoClosedForm, NoEnclosure):
        if all(node[0] != "sum" for node in terms.nodes(tree)):
            return require_defined(list(terms.nodes(tree)), {DIM.name: DIM}, 2)
    try:
        for_every(Relation(tree, "=", tree), {}, DIM.name, 2)
    except Undecided as cause:
        raise ValueError(f"the bound as written is not shown to be defined in every dimension: {cause}") from None


def stein_rate(activation: str, metric: str, readout: Readout) -> sp.Expr:
    """A + M for WF_2, and (1 + e) D A + (1 + 1/e) M for WF_inf, where M = (83/16) s_0^2 pays for the lattice."""
    found = checked_algebra(formula_of(activation), DIM, "a rate for every dimension")
    if found.symbols > 1:
        raise ValueError(f"a rate for every dimension needs rational coefficients, and {activation} has others")
    constant = found.stein(readout)
    lattice = TUSNADY * found.field.to_sympy(found.hermite_mean) ** 2 if readout.is_sign else sp.S.Zero
    if metric == "wfinf":
        constant *= sum(found.count(ell) for ell in found.stein_terms(readout)[0])
        if lattice and constant:  # any e > 0 is valid; this one is near the best at n = 2
            share = (sp.floor(1000 * sp.sqrt(lattice / found.field.to_sympy(constant).subs(DIM, 2))) + 1) / 1000
            constant, lattice = constant * found.field.from_sympy(1 + share), lattice * (1 + 1 / share)
    return found.expression(constant + found.field.from_sympy(lattice))
