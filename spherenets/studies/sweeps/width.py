"""The search for a width that is shown to be too narrow, and one that is shown to be enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from spherenets._support.checks import real_number
from spherenets._support.progress import part_of
from spherenets._support.streams import named_streams
from spherenets._support.types import Progress, Seed
from spherenets.distances.bracket import Bracket, outward
from spherenets.distances.estimate.result import Estimate
from spherenets.distances.method import Problem
from spherenets.distances.metrics import WF_2
from spherenets.distances.points import floor as floors
from spherenets.distances.points import limit
from spherenets.distances.public import on_sphere
from spherenets.distances.runner import run
from spherenets.networks.interface import RandomNetwork, is_trained, offers, require
from spherenets.networks.trained.copies import OutOfReach
from spherenets.studies.sweeps.deep import deep_sweep
from spherenets.studies.sweeps.likely import Guess, guess_width
from spherenets.studies.sweeps.rates import Rates, Row
from spherenets.studies.sweeps.sphere import rates_sweep
from spherenets.studies.sweeps.sweep import Sweep
from spherenets.studies.sweeps.trained import require_within_effort, search_notes
from spherenets.studies.trust import all_finite_sample, at_level, sides

_SAMPLED_STEPS, _SURE_STEPS = 10, 40  # brackets at most
_STEP_EFFORT = 0.3  # of the whole search's, for one bracket
_WIDEST = 10**12
_WIDEST_SAMPLED = {True: 16_384, False: 2048}  # by whether the layers are Gaussian; otherwise every weight is drawn
_CLOSE = {True: 1.2, False: 1.03}  # a side is done once it is known within this ratio; by whether it is sampled
_LEAP = 16  # the most that one step changes the width, beyond those tried
_SLOPES = (0.25, 1.0)  # of the error against the width, for guessing


@dataclass(frozen=True, repr=False)
class WidthNeeded:
    """`too_narrow` is a width whose relative error is shown to exceed `error`, or 0. At `enough` it is within `error`.

    Each is the width of the narrowest hidden layer. `enough` is None if no such width was found, and `notes` says why.
    If the network does not tend to its Gaussian, the relative error tends to `floor` or more. `rates` holds every
    bracket of the search, and these hold together with probability `level`, which is asymptotic unless
    `finite_sample` is true.

    `likely` is the width from which the error is estimated to be met, and is no bound. `estimate` is the `Estimate`
    there, which says whether it is reliable. Both are None on the sphere and at effort 0, and `likely` is None if the
    estimate never falls that far.
    """

    error: float
    level: float
    too_narrow: int
    enough: int | None
    floor: float | None
    rates: Rates
    notes: tuple[str, ...] = ()
    _floor_is_sampled: bool = False
    likely: int | None = None
    estimate: Estimate | None = None

    @property
    def brackets(self) -> dict[int, Bracket]:
        """By width."""
        return self.rates.brackets

    @property
    def finite_sample(self) -> bool:
        """False if `level` is asymptotic, as it is if that of any bracket's side is, or if the floor is sampled."""
        return all_finite_sample(sides(self.brackets.values())) and not self._floor_is_sampled

    def to_dict(self) -> dict[str, Any]:
        names = ("error", "level", "finite_sample", "too_narrow", "enough", "likely", "floor")
        own = {name: getattr(self, name) for name in names}
        own["estimate"] = self.estimate.to_dict() if self.estimate else None
        return own | {"notes": list(self.notes)} | self.rates.to_dict()

    def figure(self) -> Any:
        """The brackets of the search, with the two widths marked."""
        from spherenets.studies.figures.rates import mark_widths

        targets = {width: self.error * (bracket.scale or 0) for width, bracket in self.brackets.items()}
        return mark_widths(self.rates.figure_with([]), targets, self.too_narrow, self.enough, self.likely)

    def __repr__(self) -> str:
        sampled = any(bound.trust == "statistical" for b in self.brackets.values() for bound in b.bounds)
        sampled |= self._floor_is_sampled
        level = at_level(self.level, self.finite_sample, " for the whole search")
        trust = f"statistical, {level}" if sampled else "computed"
        lines = [f"{self.rates.title}: a relative error of {self.error:g} ({trust})"]
        for label, width, side in (("too narrow", self.too_narrow, "lower"), ("enough", self.enough, "upper")):
            if width:
                bracket = self.brackets[width]
                ends = " .. ".join(outward(_relative(bracket, end), end, 3) for end in ("lower", "upper"))
                method = getattr(bracket, f"{side}_bound").method
                lines.append(f"{label}: width {width}, where the relative error is {ends} ({method})")
            else:
                lines.append(f"{label}: no width is shown to be")
        if found := self.estimate:
            where = f"width {self.likely}" if self.likely else "no width"
            lines.append(f"likely: {where} (an estimate, not a bound)")
            lines += [f"by layer, at width {found.width}: {found.shares_text}"] * bool(found.value)
            lines += [f"the estimate is unreliable: {doubt}" for doubt in found.doubts[:1]]
        return "\n  ".join(lines + [f"note: {note}" for note in self.notes])


def _relative(bracket: Bracket, side: str) -> float:
    value = getattr(bracket, side)
    return value / bracket.scale if bracket.scale else math.inf if value else 0.0


def width_needed(
    network: RandomNetwork, points: Any = None, *, error: float = 0.05, dim: int | None = None,
    metric: str | None = None, effort: float | None = None, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> WidthNeeded:  # fmt: skip
    """Scale all the widths together, to find one too narrow for a relative `error` and one that is enough.

    Give `points`, or `dim` for the unit sphere; a `Network` needs neither. At points the search starts at the width
    that is `likely`, and otherwise at the network's own. An `effort` of 1 is about a minute, and is the
    default where brackets are sampled by default.
    """
    *_, found = width_steps(network, points, error, dim, metric, effort, level, rng, progress)
    return found


def width_steps(
    network: RandomNetwork, points: Any, error: float, dim: int | None, metric: str | None,
    effort: float | None, level: float, rng: Seed, progress: Progress | None,
) -> Iterator[WidthNeeded]:  # fmt: skip
    """What the search has shown, after each bracket."""
    error, level = real_number("error", error, 1e-9, 1), real_number("level", level, 0.5, 0.998)
    sweep, stream = _sweep(network, points, dim, metric, effort), named_streams(rng)
    if is_trained(sweep.network) and not sweep.effort:
        raise ValueError("a trained network has no bound without draws, so effort must be above 0")
    # Each bracket takes a share of the risk, and so does its floor.
    risk = (1 - level) / _SAMPLED_STEPS / (2 if floors.remark(sweep.problem(sweep.widths[0])) else 1)

    stops: dict[int, str] = {}  # the widths that are out of reach, and why

    def reachable(width: int, tried: dict[int, Bracket]) -> Problem[Any] | None:
        try:
            problem = sweep.problem(width)
            if width > max(tried, default=width):
                require_within_effort(problem, sweep.effort)
        except OutOfReach as cause:
            if width <= max(tried, default=width):
                raise
            stops[width] = str(cause)
            return None
        return problem

    def search(work: float, steps: int, start: int, widest: int) -> Iterator[dict[int, Bracket]]:
        widest = sweep.network.nearest_width(widest)
        tried, width = dict[int, Bracket](), min(start, widest)
        for step in range(steps):
            while not (problem := reachable(width, tried)):
                widest = width = sweep.network.nearest_width(math.isqrt(width * max(tried)))
                if width <= _CLOSE[True] * max(tried) or width in stops:
                    return
            generator, within = stream(f"bounds at {width}"), part_of(progress if work else None, step, steps)
            tried[width] = run(sweep.metric, problem, effort=work, level=1 - risk, rng=generator, progress=within)
            yield tried
            order = ("lower", "upper") if step % 2 else ("upper", "lower")
            guesses = filter(None, (_next_width(tried, side, error, _CLOSE[work > 0], widest) for side in order))
            width = next((near for near in map(sweep.network.nearest_width, guesses) if near not in tried), 0)
            if (_floor(sweep, tried) or 0) > error or not width:
                break

    found: dict[int, Bracket] = {}
    guess = Guess()
    if sweep.effort:
        layers = limit.stack(problem).layers if limit.has_layers(problem := sweep.problem(sweep.widths[0])) else ()
        widest = _WIDEST_SAMPLED[all(layer.is_gaussian for layer in layers[1:-1])]
        guess = guess_width(sweep, error, widest, stream)
        start = sweep.network.nearest_width(min(guess.likely, widest)) if guess.likely else sweep.widths[0]
        for found in search(_STEP_EFFORT * sweep.effort, _SAMPLED_STEPS, start, widest):
            yield _result(sweep, found, error, level, guess)
    if is_trained(sweep.network):
        result = _result(sweep, found, error, level, guess)
        notes = [f"The search stops there: {stops[min(stops)]}."] if stops and not result.enough else []
        notes += search_notes(sweep.network, found, error, result.enough)
        yield replace(result, notes=(*result.notes, *notes))
    elif (_floor(sweep, found) or 0) <= error and _enough(found, error) is None:
        for sure in search(0, _SURE_STEPS, sweep.widths[0], _WIDEST):
            if not found or _enough(sure, error):
                yield _result(sweep, sure | found, error, level, guess)


def _sweep(network: Any, points: Any, dim: int | None, metric: str | None, effort: float | None) -> Sweep:
    require("width_needed", network, "a network", "at_width")
    if points is None and offers(network, "neuron"):
        return rates_sweep(on_sphere(network, dim).network, [network.width], metric or WF_2.key, effort, False, None)
    start = min(network.hidden_widths, default=1)
    return deep_sweep(network, points, dim, [start], metric, 1 if effort is None else effort, None)


def _enough(tried: dict[int, Bracket], error: float) -> int | None:
    return min((width for width, bracket in tried.items() if _relative(bracket, "upper") <= error), default=None)


def _floor(sweep: Sweep, tried: dict[int, Bracket]) -> float | None:
    """Rounding changes the proportions of the widths, and under an `init` those can move the floor."""
    own = sweep.network.hidden_widths
    moves = "init" in sweep.network.options
    kept = (b for width, b in tried.items() if not (moves and any(w * width % min(own) for w in own)))
    return max((b.floor / b.scale for b in kept if b.floor and b.scale), default=None)


def _next_width(tried: dict[int, Bracket], side: str, error: float, close: float, widest: int) -> int | None:
    """A guess at where that side of the bracket crosses `error`, or None once that is known well enough."""
    values = {width: _relative(bracket, side) for width, bracket in tried.items()}
    above, within = ([width for width in values if (values[width] > error) == wanted] for wanted in (True, False))
    if side == "upper":
        wide = min(within, default=None)
        narrow = max((width for width in above if wide is None or width < wide), default=None)
    else:
        narrow = max(above, default=None)
        wide = min((width for width in within if narrow is None or width > narrow), default=None)
    if wide == 1 or narrow == widest or (narrow and wide and wide <= max(close * narrow, narrow + 1)):
        return None
    nearest = sorted((w for w in values if 0 < values[w] < math.inf), key=lambda w: abs(math.log(values[w] / error)))
    low, high = narrow or min(values) / _LEAP, wide or max(values) * _LEAP
    guess = math.sqrt(low * high)
    if nearest:
        first, second = (nearest * 2)[:2]
        slope = math.log(values[first] / values[second]) / math.log(second / first) if first != second else 0.75
        # It aims a little to the side on which the bracket will show something.
        aim = close ** (0.4 if side == "upper" else -0.4)
        guess = first * (values[first] / error) ** (1 / min(max(slope, _SLOPES[0]), _SLOPES[1])) * aim
    inset = min(math.sqrt(high / low), close**0.9)
    if narrow and wide and not low < guess < high:
        guess = math.sqrt(low * high) if high > close**2 * low else guess
    width = round(min(max(guess, low * inset), high / inset))
    return max(min(width, widest, (wide or widest + 1) - 1), (narrow or 0) + 1)


def _result(sweep: Sweep, found: dict[int, Bracket], error: float, level: float, guess: Guess) -> WidthNeeded:
    enough, floor = _enough(found, error), _floor(sweep, found)
    notes = list(dict.fromkeys(note for bracket in found.values() for note in bracket.assumptions))
    narrow = (width for width, b in found.items() if _relative(b, "lower") > error and width < (enough or math.inf))
    sampled = bool(floor) and floors.is_sampled(sweep.problem(sweep.widths[0]))
    if floor and floor > error:
        notes.append(
            "No large width is enough. The network does not tend to its NNGP, and the distance has a floor: the "
            f"relative error tends to {outward(floor, 'lower', 2)} or more."
        )
    elif enough is None:
        advice = " More effort may find one." if sweep.effort and not is_trained(sweep.network) else ""
        notes.append(f"No upper bound came within the error, up to width {max(found):,}.{advice}")
    if (floor or 0) <= error and (remark := floors.remark(sweep.problem(sweep.widths[0]))):
        notes.append(remark.note)
    estimates = {width: own.beside(found[width]) for width in found if (own := guess.at(width))}
    rows = tuple(Row(width, found[width], estimate=estimates.get(width)) for width in sorted(found))
    rates = replace(sweep.empty, published=(), rows=rows, certified=None, _joint_level=level)
    too_narrow, (likely, estimate, _) = max(narrow, default=0), guess
    estimate = estimate and estimates.get(estimate.width, estimate)
    if estimate and not too_narrow < (likely or math.inf) <= (enough or math.inf):
        estimate = replace(estimate, doubts=("the brackets of the search contradict it", *estimate.doubts))
    return WidthNeeded(error, level, too_narrow, enough, floor, rates, tuple(notes), sampled, likely, estimate)
