"""How many draws a method on a mixture takes. Budgets count operations, of about a nanosecond each, and never time."""

from spherenets.distances.method import StepAside
from spherenets.distances.mixture.mixtures import Mixture

BUDGET = 4e9  # of the mixture flow at effort 1; the others get a multiple of it
TOO_LARGE = "a draw is too large for this effort"
RARE = "rare networks may carry the variance, and a sample would miss them"
_FEWEST = 20  # draws behind a confidence limit
_PATIENCE = {False: 10 * BUDGET, True: 250 * BUDGET}  # for a method's least number of draws, at effort 1


def draws_within(mixture: Mixture, cost: float, share: float, least: int, effort: float) -> int:
    return affordable(cost, share, least, effort, mixture.patient)


def affordable(cost: float, share: float, least: int, effort: float, patient: bool = False) -> int:
    """As many draws as `share` of the budget buys, and `least` even if that takes longer."""
    if needed := least_effort(cost, least, patient, effort):
        raise StepAside(f"at this size it needs an effort of {needed:g}", needed)
    return max(int(share * BUDGET * effort / cost), least)


def least_effort(cost: float, least: int, patient: bool = False, enough: float = 1) -> float:
    """For `least` draws, in one digit and never rounded below the need. It is 0 if `enough` will do."""
    needed = least * cost / _PATIENCE[patient]
    return float(f"{needed * 1.5:.1g}") if needed > enough else 0.0


def least_draws(cost: float, usual: int) -> int:
    """A dear draw has many directions or many neurons, so what it gives is near normal, and fewer will do."""
    return min(usual, max(int(2 * BUDGET / cost), _FEWEST))


def unseen(mixture: Mixture, count: int) -> float:
    """For one output, after that many draws, in a method that has no finite-sample limit to fall back on."""
    if not (found := mixture.unseen(count)) < mixture.variances.sum():
        raise StepAside(RARE)
    return found
