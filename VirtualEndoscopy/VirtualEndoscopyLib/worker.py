"""The live renderer's own process: `python -m VirtualEndoscopyLib.worker ADDRESS_FILE`. It never imports Slicer.

Building the ray tree holds Python's lock for seconds, and Slicer holds it while it draws, so a thread would not do.
"""

import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Listener
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from sim2real_endo.failures import explain
from sim2real_endo.options.render import SimulationOptions
from sim2real_endo.storage import write_bytes

KEY_VARIABLE = "SIM2REAL_ENDO_RENDERER_KEY"
_PATIENCE_S = 600


class Calls:
    """What `renderer.Renderer` may ask for. Results are plain arrays, so that Slicer need not import the renderer."""

    def __init__(self) -> None:
        self._simulator: Any = None
        self._prepared: Any = None

    def prepare(self, options: SimulationOptions, colon: Path | None, sameColon: bool) -> SimpleNamespace:
        """Build a simulator and return its flight. Frames still come from the one before, until `adopt`."""
        from sim2real_endo.colon.store import load_geometry
        from sim2real_endo.endoscope.simulator import Simulator

        if sameColon:
            self._prepared = self._simulator.with_options(options)
        else:
            self._prepared = Simulator(load_geometry(colon) if colon else None, options)
        return SimpleNamespace(**vars(self._prepared.flight))

    def adopt(self) -> None:
        self._simulator = self._prepared

    def render(self, pose: Any, index: int) -> tuple[Any, Any]:
        view = self._simulator.render(pose, index)
        return view.rgb, view.depth_mm

    def moveTip(self, startMm: Any, goalMm: Any) -> Any:
        return self._simulator.move_tip(startMm, goalMm)


def serve(connection: Any) -> None:
    calls, sending = Calls(), threading.Lock()

    def answer(ticket: int, name: str, arguments: tuple[Any, ...]) -> None:
        try:
            reply = ticket, getattr(calls, name)(*arguments), ""
        except Exception as error:
            reply = ticket, traceback.format_exc(), explain(error)
        with sending:
            connection.send(reply)

    pool = ThreadPoolExecutor(4)
    try:
        while True:
            pool.submit(answer, *connection.recv())
    finally:
        os._exit(0)  # Slicer has hung up, or is gone.


def main() -> None:
    giveUp = threading.Timer(_PATIENCE_S, os._exit, [1])
    giveUp.daemon = True
    giveUp.start()
    with Listener(authkey=os.environ[KEY_VARIABLE].encode()) as listener:
        write_bytes(Path(sys.argv[1]), os.fsencode(str(listener.address)))
        connection = listener.accept()
    giveUp.cancel()
    serve(connection)


if __name__ == "__main__":
    main()
