"""Analyses one position after another, on Linux, and measures the memory and the time to stop.

Each line of output is JSON, for a twelfth of the run: the most resident memory of the program and
its children, and how long it took from a request to stop until the search's last line.
"""

import argparse
import itertools
import json
import queue
import random
import shlex
import statistics
import subprocess
import threading
import time
from pathlib import Path

PARTS = 12
GAME_LENGTH = 30
POINTS = [f"{column}{row}" for column in "ACEGJ" for row in range(1, 10)]


def resident(process: int) -> int:
    """In KiB, with its children."""
    folder = Path(f"/proc/{process}")
    words = (folder / "status").read_text().split()
    children = (folder / f"task/{process}/children").read_text().split()
    return int(words[words.index("VmRSS:") + 1]) + sum(resident(int(it)) for it in children)


def script(protocol: str, number: int) -> tuple[str, str, str]:
    """What starts a search, what stops it, and part of the line that shows that it has."""
    chance, length = random.Random(number // GAME_LENGTH), number % GAME_LENGTH
    # Every other column stays empty, so each move is legal.
    moves = list(zip(itertools.cycle("BW"), chance.sample(POINTS, GAME_LENGTH)[:length]))
    if protocol == "gtp":
        step = "play {} {}".format(*moves[-1]) if moves else "boardsize 9"
        return f"{step}\nkata-analyze 50 ownership true", "1 stop", "=1"
    if protocol == "uci":
        pawns = [f"{file}2{file}3 {file}7{file}6" for file in chance.sample("abcdefgh", 8)]
        position = f"position startpos moves {' '.join(pawns[: length % 9])}"
        return f"{position}\ngo infinite", "stop", "bestmove"
    query = {"id": "q", "moves": moves, "rules": "japanese", "boardXSize": 9, "boardYSize": 9}
    more = {"maxVisits": 10**7, "includeOwnership": True, "reportDuringSearchEvery": 0.5}
    stop = {"id": "t", "action": "terminate", "terminateId": "q"}
    return json.dumps(query | more), json.dumps(stop), '"isDuringSearch":false'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", help="PROGRAM gtp|analysis|uci ARGUMENT...")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seconds", type=float, default=10, help="for each position")
    given = parser.parse_args()

    command = shlex.split(given.engine)
    engine = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    lines: queue.Queue[str] = queue.Queue()

    def listen() -> None:
        for line in engine.stdout or []:
            lines.put(line)

    threading.Thread(target=listen, daemon=True).start()
    began, numbers = time.monotonic(), itertools.count()
    for part in range(1, PARTS + 1):
        memory: list[int] = []
        waits: list[float] = []
        while not waits or time.monotonic() < began + 60 * given.minutes * part / PARTS:
            start, stop, last = script(command[1], next(numbers))
            print(start, file=engine.stdin, flush=True)
            time.sleep(given.seconds)
            memory.append(resident(engine.pid))
            asked = time.monotonic()
            print(stop, file=engine.stdin, flush=True)
            while last not in lines.get(timeout=600):
                pass
            waits.append(round(1000 * (time.monotonic() - asked), 1))
        report = {
            "minute": round((time.monotonic() - began) / 60, 1),
            "most_mib": round(max(memory) / 1024, 1),
            "stops": len(waits),
            "median_stop_ms": round(statistics.median(waits), 1),
            "longest_stop_ms": max(waits),
        }
        print(json.dumps(report), flush=True)
    engine.kill()


if __name__ == "__main__":
    main()
