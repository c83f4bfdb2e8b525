"""Which statistical bounds are given with a finite-sample level, and which with an asymptotic one."""

from collections.abc import Sequence

from spherenets.distances.bracket import Side
from spherenets.distances.confidence import Limits

WIDENING = 1.25  # that a finite-sample level may cost a side


def finite_where_cheap(side: Side, found: Sequence[Limits]) -> list[bool]:
    """For each method's limits on one side, whether to give the finite-sample one.

    That is so if it is nearly as good as the method's other. And if the best of them is nearly as good as the best
    asymptotic limit, it becomes the side, so no asymptotic limit may beat it.
    """

    def within(finite: float, asymptotic: float, factor: float) -> bool:
        return finite <= factor * asymptotic if side == "upper" else factor * finite >= asymptotic

    best = Limits(*map(min if side == "upper" else max, zip(*found, strict=True))) if found else Limits(0, 0)
    leads = within(best.finite, best.asymptotic, WIDENING)
    return [
        within(own.finite, own.asymptotic, WIDENING) or (leads and not within(best.finite, own.asymptotic, 1))
        for own in found
    ]
