"""Plays two GTP engines against each other under Tromp-Taylor rules, on sgfmill's board.

Each opening is played twice, with the colours exchanged. An illegal move, a crash or a loss on time
ends the run with a failure. The one line of output is JSON: the first engine's results.
"""

import argparse
import queue
import random
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tally
from sgfmill import boards, common

COLOURS = "bw"


class Engine:
    """A running program."""

    def __init__(self, command: str) -> None:
        self.command, self.thought, self.moves = command, 0.0, 0
        self.process = subprocess.Popen(
            shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(self, question: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(question, file=self.process.stdin, flush=True)
        answer = ""
        while not answer.endswith("\n\n"):
            line = self.process.stdout.readline()
            if not line:
                raise RuntimeError(f"{self.command} ended at {question}")
            answer += line
        if not answer.startswith("="):
            raise RuntimeError(f"{self.command} refused {question}: {answer}")
        return answer[1:].strip()

    def begin(self, opening: list[str], given: argparse.Namespace) -> None:
        """Sets the board up, with nothing left of earlier games."""
        self.ask(f"boardsize {given.size}")
        for question in ("clear_board", "clear_cache", "kata-set-rules tromp-taylor"):
            self.ask(question)
        self.ask(f"komi {given.komi}")
        if given.clock:
            self.ask(f"time_settings {given.clock} 0 0")
        for number, vertex in enumerate(opening):
            self.ask(f"play {COLOURS[number % 2]} {vertex}")


def openings(engine: Engine, given: argparse.Namespace) -> list[list[str]]:
    """Different positions, whose moves are drawn from the network's policy."""
    chance, size = random.Random(given.seed), given.size
    points = [(size - 1 - index // size, index % size) for index in range(size * size)]
    found: dict[frozenset[tuple[int, str]], list[str]] = {}
    while len(found) < given.pairs:
        engine.begin([], given)
        moves = []
        for number in range(given.opening):
            words = engine.ask("kata-raw-nn 0").replace("NAN", "0").split()
            policy = words[words.index("policy") + 1 :][: len(points)]
            point = chance.choices(points, [float(word) for word in policy])[0]
            moves.append(common.format_vertex(point))
            engine.ask(f"play {COLOURS[number % 2]} {moves[-1]}")
        found[frozenset((number % 2, move) for number, move in enumerate(moves))] = moves
    return list(found.values())


def play(players: list[Engine], moves: list[str], given: argparse.Namespace) -> tally.Game:
    """Plays on from `moves`, and adds to them. Gives Black's points."""
    board, clocks = boards.Board(given.size), [given.clock] * 2
    seen: set[frozenset[object]] = {frozenset()}

    def place(colour: str, vertex: str) -> None:
        if vertex != "pass":
            board.play(*common.move_from_vertex(vertex, given.size), colour)
            position = frozenset(board.list_occupied_points())
            if position in seen:
                raise RuntimeError(f"{vertex} repeats a position: {moves}")
            seen.add(position)

    for player in players:
        player.begin(moves, given)
    for number, vertex in enumerate(moves):
        place(COLOURS[number % 2], vertex)
    while moves[-2:] != ["pass", "pass"]:
        turn = len(moves) % 2
        player, colour = players[turn], COLOURS[turn]
        if given.clock:
            player.ask(f"time_left {colour} {clocks[turn]:.3f} 0")
        began = time.monotonic()
        vertex = player.ask(f"genmove {colour}").lower()
        spent = time.monotonic() - began
        player.thought, player.moves = player.thought + spent, player.moves + 1
        if given.clock:
            clocks[turn] -= spent
            if clocks[turn] < 0:
                raise RuntimeError(f"{player.command} lost on time: {moves}")
        if vertex == "resign":
            return float(turn), "resignation"
        place(colour, vertex)
        players[1 - turn].ask(f"play {colour} {vertex}")
        moves.append(vertex)
    lead = board.area_score() - given.komi
    return 0.5 if lead == 0 else float(lead > 0), "count"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("first", "second"):
        parser.add_argument(name, help="PROGRAM ARGUMENT...")
    parser.add_argument("--pairs", type=int, default=1)
    parser.add_argument("--size", type=int, default=9)
    parser.add_argument("--komi", type=float, default=7)
    parser.add_argument("--opening", type=int, default=4, help="moves that are drawn by chance")
    parser.add_argument("--clock", type=int, default=0, help="seconds for each side")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--log", type=Path, help="a file that gets each game's moves")
    given = parser.parse_args()

    tables = [[Engine(given.first), Engine(given.second)] for _ in range(given.jobs)]
    free: queue.Queue[list[Engine]] = queue.Queue()
    for table in tables:
        free.put(table)

    def pair(opening: list[str]) -> list[tally.Game]:
        table, games = free.get(), []
        try:
            for first_is_black in (True, False):
                moves = list(opening)
                points, ending = play(table if first_is_black else table[::-1], moves, given)
                games.append((points if first_is_black else 1 - points, ending))
                if given.log:
                    with given.log.open("a") as log:
                        print(COLOURS[not first_is_black], *games[-1], *moves, file=log)
        finally:
            free.put(table)
        return games

    with ThreadPoolExecutor(given.jobs) as pool:
        tally.report(pool.map(pair, openings(tables[0][1], given)))
    for name, engines in zip(("first", "second"), zip(*tables)):
        mean = sum(it.thought for it in engines) / sum(it.moves for it in engines)
        print(f"the {name} engine took {mean:.4f} s a move", file=sys.stderr)
        for engine in engines:
            engine.ask("quit")
            engine.process.communicate()


if __name__ == "__main__":
    main()
