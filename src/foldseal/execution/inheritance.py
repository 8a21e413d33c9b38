"""The audit hook for the interpreters that a job starts, such as joblib's or a spawned DataLoader's."""

import json
import os
import sys
from pathlib import Path

from foldseal.execution.fence import Fence, Zone
from foldseal.execution.watch import Watch

_START = """\
import sys

if sys.prefix == {prefix!r}:
    from foldseal.execution.inheritance import resume

    resume({terms!r})
"""


def bequeath(watch: Watch, folder: Path) -> None:
    """Through `sitecustomize`, which Python imports as it starts."""
    fence = watch.fence
    terms = folder / "terms.json"
    zones = {path: zone.name for path, zone in fence.zones.items()}
    places = [list(paths) for paths in (fence.files, fence.import_folders, fence.input_folders)]
    folder.mkdir()
    terms.write_text(json.dumps([zones, places, list(watch.own_code), watch.homes, watch.record]), "ascii")
    (folder / "sitecustomize.py").write_text(_START.format(prefix=sys.prefix, terms=str(terms)), "utf-8")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def resume(terms: str) -> None:
    """In a new interpreter, start the watch that `bequeath` described in the file `terms`."""
    zones, places, own_code, (private, usual), record = json.loads(Path(terms).read_bytes())
    fence = Fence({path: Zone[name] for path, name in zones.items()}, *map(set, places))
    Watch(fence, own_code, (private, usual), record).start()
