"""What a run asks of a server."""

from typing import ClassVar

from msgspec import Struct

READY = b"+"
"""A server sends it once it has imported its stock, and a worker as it starts. A worker's status follows."""


class Serve(Struct, tag=True):
    """Fork a further server."""

    STOCK: ClassVar[str] = "stock.json"

    folder: str
    """It holds the stock, and is the server's to import in."""


class RunJob(Struct, tag=True):
    """Fork a worker."""

    results: str
    name: str
    store: str
    log: str
    tmpdir: str | None = None
    gpus: str | None = None
    """Those that it alone is to see."""


Request = Serve | RunJob
