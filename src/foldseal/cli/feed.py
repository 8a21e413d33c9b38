"""The progress of a run that `foldseal.run` started: a line on a pipe, twice a second."""

import os
import signal
import threading

from foldseal.cli.board import Board

_SECONDS = 0.5


class Feed:
    def __init__(self, board: Board, pipe: int) -> None:
        self._board = board
        self._pipe = pipe
        self._stopped = threading.Event()
        threading.Thread(target=self._send, daemon=True).start()

    def ended(self, name: str) -> None:
        """The next line shows it."""

    def stop(self) -> None:
        self._stopped.set()

    def _send(self) -> None:
        try:
            while not self._stopped.wait(_SECONDS):
                os.write(self._pipe, f"{self._line()}\n".encode())
        except BrokenPipeError:  # as when a notebook's kernel is restarted: pause, and give up the results
            os.killpg(0, signal.SIGINT)

    def _line(self) -> str:
        epochs = (
            f"; {arm} {place} is at epoch {progress.epoch:,} of {progress.most_epochs:,}"
            for arm, place, progress in self._board.running_fits()
            if progress and progress.most_epochs > 1
        )
        return f"{self._board.study}: {self._board.headline()}{next(epochs, '')}"
