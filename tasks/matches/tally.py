"""The results of a match, in which each opening is played twice with the colours exchanged."""

import json
import statistics
import sys
from collections import Counter
from collections.abc import Iterable

# The first engine's points, and how the game ended.
Game = tuple[float, str]


def summary(pairs: list[list[Game]]) -> str:
    """The first engine's results as JSON. The error is the standard error over the pairs."""
    games = [game for both in pairs for game in both]
    points = Counter(points for points, _ in games)
    means = [statistics.mean(points for points, _ in both) for both in pairs]
    report = {
        "games": len(games),
        "wins": points[1.0],
        "draws": points[0.5],
        "losses": points[0.0],
        "score": statistics.mean(means),
        "error": statistics.stdev(means) / len(means) ** 0.5 if len(means) > 1 else None,
        "endings": Counter(ending for _, ending in games),
    }
    return json.dumps(report)


def report(pairs: Iterable[list[Game]]) -> None:
    """Prints the standing on standard error as the pairs end, and then the result."""
    finished = []
    for both in pairs:
        finished.append(both)
        print(summary(finished), file=sys.stderr, flush=True)
    print(summary(finished))
