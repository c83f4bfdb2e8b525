"""What an upper side says once a greater width no longer lowers it."""

from spherenets.distances.method import Finding

_NOTE = (
    "The upper bound has stopped falling with the width: most of it pays for degrees that were not computed, that "
    "rounding hides, or that a jump keeps from being coupled. The distance itself may be much smaller."
)


def levelled(value: float, name: str, has_ended: bool) -> Finding:
    return Finding(value, name, if_best=_NOTE if has_ended else "")
