"""The measurements. Each gives rows of milliseconds of the device per step, scoring included."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.training.baselines import PLAIN, TUNED
from benchmarks.training.referee import Entrant, Referee

Row = dict[str, Any]


def row(entrant: Entrant, way: str, at_once: int, seconds: float, **more: Any) -> Row:
    milliseconds = 1000 * seconds / entrant.facts["steps"]
    return {
        "study": entrant.study,
        "model": entrant.model,
        "way": way,
        "at_once": at_once,
        "ms": milliseconds,
    } | more


def enter_baselines(referee: Referee, study: str, model: str, count: int) -> list[Entrant]:
    return [
        referee.enter("baseline", study, model, ways=TUNED if number else (PLAIN, *TUNED))
        for number in range(count)
    ]


def time_baselines(referee: Referee, team: Sequence[Entrant], counts: Sequence[int]) -> Iterator[Row]:
    """Both layouts with the most processes, and the better one with fewer."""

    def timed(way: str, count: int) -> Row:
        referee.turn(team[:count], (way, False))
        return row(team[0], way, count, referee.turn(team[:count], (way, True))[0] / count)

    yield timed(PLAIN, 1)
    layouts = [timed(way, len(team)) for way in TUNED]
    yield from layouts
    better = min(layouts, key=lambda each: each["ms"])["way"]
    yield from (timed(better, count) for count in counts if count < len(team))
    referee.turn(team, "rest")


def time_foldsweep(
    referee: Referee, cells: Sequence[Entrant], counts: Sequence[int], mixed: bool, profile: bool
) -> Iterator[Row]:
    """Each model alone, and then packed: with its own copies, or if `mixed` with models of similar speed."""
    alone = {}
    for model, entrant in {each.model: each for each in cells}.items():
        alone[model] = min(referee.turn([entrant])[0] for _ in range(2))  # the first may allocate
        kernels = {"kernels": referee.turn([entrant], "profile")[1][0]} if profile else {}
        referee.turn([entrant], "rest")
        yield row(entrant, "foldsweep", 1, alone[model], **entrant.facts, **kernels)

    ordered = sorted(cells, key=lambda each: alone[each.model])
    for count in (count for count in counts if 1 < count <= len(ordered)):
        if mixed:
            teams = [ordered[start : start + count] for start in range(0, len(ordered) - count, count)]
            teams.append(ordered[-count:])
        else:
            teams = [[each for each in cells if each.model == model][:count] for model in alone]
        for team in teams:
            # Cells share the turn's length in proportion to their times alone.
            share = referee.turn(team)[0] / sum(alone[each.model] for each in team)
            referee.turn(team, "rest")
            for model, entrant in {each.model: each for each in team}.items():
                yield row(entrant, "foldsweep", len(team), share * alone[model], **entrant.facts)
