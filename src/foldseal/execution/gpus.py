"""This machine's GPUs, and which fit has which. Nothing here imports torch."""

import os
import shutil
import subprocess
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

VISIBLE = "CUDA_VISIBLE_DEVICES"


class Gpus:
    """For any number of threads."""

    def __init__(self) -> None:
        self._users: Counter[str] = Counter()
        self._lock = threading.Lock()

    @cached_property
    def visible(self) -> list[str]:
        """As CUDA names them. A UUID means one device whatever the order of the devices is."""
        if VISIBLE in os.environ:
            return [name for name in os.environ[VISIBLE].split(",") if name.strip() not in ("", "-1")]
        if not shutil.which("nvidia-smi"):
            return []
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        listed = subprocess.run(command, capture_output=True, text=True, check=False)
        return [] if listed.returncode else listed.stdout.split()

    @contextmanager
    def lending(self, count: int) -> Iterator[str | None]:
        """Yields the value of `VISIBLE` for a job that is to have so many: those with the fewest users."""
        with self._lock:
            lent = sorted(self.visible, key=self._users.__getitem__)[:count] if count else []
            self._users.update(lent)
        try:
            yield ",".join(lent) or None
        finally:
            with self._lock:
                self._users.subtract(lent)
