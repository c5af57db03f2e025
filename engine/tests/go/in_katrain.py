"""Drives the engine with KaTrain's classes, configuration and network: ENGINE HUMAN_NETWORK SGF."""

import os
import sys
import time
from collections.abc import Callable

from katrain.core.ai import STRATEGY_REGISTRY, generate_ai_move
from katrain.core.base_katrain import KaTrainBase
from katrain.core.constants import OUTPUT_ERROR, OUTPUT_KATAGO_STDERR
from katrain.core.engine import KataGoEngine
from katrain.core.game import Game, KaTrainSGF

PATIENCE = 1800


class Window(KaTrainBase):  # type: ignore[misc]
    """Ends the run at whatever KaTrain's window would show as a failure."""

    def log(self, message: object, level: int = 0) -> None:
        is_logged = level == OUTPUT_KATAGO_STDERR and "error" in str(message).lower()
        if level == OUTPUT_ERROR or is_logged:
            print(message, flush=True)
            os._exit(1)


def wait(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def main() -> None:
    window = Window(force_package_config=True)
    own = {"katago": sys.argv[1], "humanlike_model": sys.argv[2]}
    engine = KataGoEngine(window, window.config("engine") | own)

    game = Game(window, engine, move_tree=KaTrainSGF.parse_file(sys.argv[3]))
    nodes = game.root.nodes_in_tree
    wait(lambda: all(node.analysis_complete for node in nodes))
    assert all(0 <= node.winrate <= 1 and node.ownership for node in nodes)
    print(f"analysed {len(nodes)} positions, with {sum(it.root_visits for it in nodes)} visits")

    game = Game(window, engine)
    for strategy in STRATEGY_REGISTRY:
        # Of one strategy its configuration has no settings.
        settings = window.config(f"ai/{strategy}") or window.config("ai/ai:simple")
        move, node = generate_ai_move(game, strategy, settings)
        assert node is not None and "Falling back" not in node.ai_thoughts
        print(strategy, move.gtp())

    node = game.current_node
    wait(lambda: node.analysis_complete)
    visits = node.root_visits
    game.analyze_extra("ponder")
    wait(lambda: node.root_visits > visits)
    engine.stop_pondering()
    wait(engine.is_idle)
    engine.shutdown()
    print(f"played {len(STRATEGY_REGISTRY)} strategies")


if __name__ == "__main__":
    main()
