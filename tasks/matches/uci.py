"""Plays two UCI engines against each other, with python-chess as the referee.

Each opening is played twice, with the colours exchanged. An illegal move, a crash or a loss on time
ends the run with a failure. The one line of output is JSON: the first engine's results.
"""

import argparse
import logging
import random
import shlex
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import repeat

import chess
import tally
from chess.engine import Limit, SimpleEngine

OPENING_PLIES = 6
OPENING_CHOICES = 4


def start(command: str) -> SimpleEngine:
    """Starts `PROGRAM ARGUMENT... -- OPTION=VALUE...`, and lets it load its network."""
    logging.getLogger("chess.engine").setLevel(logging.ERROR)  # it repeats the engines' logs
    program, _, options = command.partition(" -- ")
    engine = SimpleEngine.popen_uci(shlex.split(program), timeout=120)
    for option in shlex.split(options):
        name, _, value = option.partition("=")
        engine.configure({name: value})
    engine.play(chess.Board(), Limit(nodes=1))
    return engine


def openings(given: argparse.Namespace) -> list[chess.Board]:
    """Different positions, reached by chance among the moves that the second engine likes best."""
    chance = random.Random(given.seed)
    found: dict[str, chess.Board] = {}
    with start(given.second) as engine:
        while len(found) < given.pairs:
            board = chess.Board()
            if given.chess960:
                board = chess.Board.from_chess960_pos(chance.randrange(960))
            while board.ply() < OPENING_PLIES and not board.is_game_over():
                lines = engine.analyse(
                    board, Limit(nodes=1), multipv=OPENING_CHOICES, game=object()
                )
                board.push(chance.choice(lines)["pv"][0])
            found[board.epd()] = board
    return list(found.values())


def play(
    players: dict[chess.Color, SimpleEngine], board: chess.Board, given: argparse.Namespace
) -> chess.Outcome:
    """Plays to the end, which a third repetition and the fiftieth move are."""
    game, clocks = object(), dict.fromkeys(chess.COLORS, given.clock)
    while not (board.is_game_over() or board.is_repetition() or board.is_fifty_moves()):
        limit = Limit(nodes=given.nodes)
        if given.clock:
            limit.white_clock, limit.black_clock = clocks[chess.WHITE], clocks[chess.BLACK]
            limit.white_inc = limit.black_inc = given.increment
        began = time.monotonic()
        move = players[board.turn].play(board, limit, game=game, ponder=given.ponder).move
        if move is None or not board.is_legal(move):
            raise RuntimeError(f"{move} is illegal in {board.fen()}")
        if given.clock:
            clocks[board.turn] -= time.monotonic() - began
            if clocks[board.turn] < 0:
                raise RuntimeError(f"a loss on time in {board.fen()}")
            clocks[board.turn] += given.increment
        board.push(move)
    outcome = board.outcome(claim_draw=True)
    assert outcome is not None
    return outcome


def pair(opening: chess.Board, given: argparse.Namespace) -> list[tally.Game]:
    results = []
    with ExitStack() as stack:
        first, second = (stack.enter_context(start(it)) for it in (given.first, given.second))
        for colour in chess.COLORS:
            outcome = play({colour: first, not colour: second}, opening.copy(), given)
            points = 0.5 if outcome.winner is None else float(outcome.winner == colour)
            results.append((points, outcome.termination.name.lower()))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("first", "second"):
        parser.add_argument(name, help="PROGRAM ARGUMENT... -- OPTION=VALUE...")
    parser.add_argument("--pairs", type=int, default=1)
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--clock", type=float, help="seconds for each side")
    parser.add_argument("--increment", type=float, default=0)
    parser.add_argument("--ponder", action="store_true")
    parser.add_argument("--chess960", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    if not (given.nodes or given.clock):
        parser.error("give --nodes or --clock")

    boards = openings(given)
    with ProcessPoolExecutor(given.jobs) as pool:
        tally.report(pool.map(pair, boards, repeat(given)))


if __name__ == "__main__":
    main()
