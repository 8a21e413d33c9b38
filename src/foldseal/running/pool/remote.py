"""Do what a ticket says, on an execute host.

python -P -m foldseal.running.pool.remote TICKET [results/NAME]

Without a results folder there is no shared file system. The job then works in a store of its own, which
goes back as a parcel, and keeps no checkpoint, since an eviction would lose it.
"""

import sys
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

from foldseal.errors import ChangedError
from foldseal.provenance.attempts import Attempt
from foldseal.provenance.layout import STORE, Results
from foldseal.provenance.store import Store
from foldseal.running.attempting import attempt
from foldseal.running.pool.ticket import PARCEL, Ticket
from foldseal.running.production import Production


def main(folder: str, results: str = "parcel") -> int:
    ticket = Ticket.read(Path(folder))
    graph = replace(ticket.graph, results=Results(Path(results)), folder=ticket.graph.folder.absolute())
    store = Store(STORE if ticket.shared else graph.results.root / STORE)

    def work(production: Production, own: Attempt) -> str:
        if production.key != ticket.key:
            raise ChangedError("This job's inputs have changed since it was submitted. Run it again.")
        return production.obtain(store, own, resumable=ticket.shared)[0]

    with store.in_use():
        status = attempt(graph, graph.jobs[ticket.name], work, ticket=ticket.folder.name)
    if not ticket.shared:
        with ZipFile(PARCEL, "w") as parcel:
            for path in graph.results.root.rglob("*"):
                parcel.write(path, path.relative_to(results))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
