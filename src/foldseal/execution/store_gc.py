"""Free the space of what no working run needs. Bundles and the logs of attempts are never touched."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from foldseal.errors import IntegrityError
from foldseal.format.receipts import Receipt
from foldseal.planning.jobs import JobGraph
from foldseal.provenance.attempts import LOG, STAGING
from foldseal.provenance.layout import RESULTS, SCRATCH, STORE, Results
from foldseal.provenance.memo import Memo
from foldseal.provenance.store import Store


def collect(*, dry_run: bool) -> tuple[int, int]:
    """Returns the count and the total size of the files."""
    if not STORE.is_dir():
        return 0, 0
    store = Store(STORE)
    with store.alone("A run is using the store in this folder. Collect once it has ended."):
        receipts: list[Receipt] = []
        abandoned = [SCRATCH]
        partial: list[Path] = []
        keys: list[str] = []
        for results in map(Results, RESULTS.glob("*/")):
            for name in results.receipts():
                with suppress(IntegrityError):
                    receipts.append(Receipt.read(results.root / name))
            keys += _planned_keys(results)
            # An attempt that was killed could not clear its private folder.
            abandoned += [log.with_name(STAGING) for log in results.attempts.rglob(LOG)]
            partial += results.root.rglob(".*.partial")
        unused = store.unused(receipts, keys) + partial
        unfinished = [path for folder in abandoned for path in folder.rglob("*") if path.is_file()]
        statuses = [path.stat() for path in unused + unfinished]
        size = sum({status.st_ino: status.st_size for status in statuses}.values())
        if not dry_run:
            for path in unused:
                path.unlink(missing_ok=True)
            for folder in filter(Path.exists, [*abandoned, store.claims]):
                shutil.rmtree(folder)
    return len(unused) + len(unfinished), size


def _planned_keys(results: Results) -> Iterator[str]:
    """The keys of the jobs that the last run planned and could start."""
    if results.jobs.exists():
        graph, memo = JobGraph.load(results), Memo(results.memo)
        digest_of = cache(lambda name: graph.digest(name, memo))
        for job in graph.jobs.values():
            with suppress(FileNotFoundError):
                yield job.receipt(digest_of).key
