"""Progress of a job that is made of equal parts."""

from spherenets._support.types import Progress

_STEPS = 100  # to a part


def part_of(progress: Progress | None, index: int, parts: int) -> Progress:
    """The callback for one part, which reports to the whole job's."""

    def within(done: int, total: int) -> None:
        if progress:
            progress(_STEPS * index + _STEPS * done // total, _STEPS * parts)

    return within
