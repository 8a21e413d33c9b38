"""python -m tests.faults [KILLS [FAULT ...]]: seeded faults done to real runs, by default of every kind.

There are as many stops as kills. The other kinds come a tenth as often.
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.faults import faults
from tests.faults.trial import Reference, Trial

kills = int(sys.argv[1]) if sys.argv[1:] else 100
others = (faults.full_disk, faults.truncated_object, faults.deleted_store, faults.collecting)
wanted = dict.fromkeys(others, max(1, kills // 10)) | {faults.kills: kills, faults.stops: kills}
if names := sys.argv[2:]:
    wanted = {fault: wanted[fault] for fault in (getattr(faults, name) for name in names)}

with tempfile.TemporaryDirectory() as scratch:
    reference = Reference(Path(scratch, "reference"))
    for fault, count in wanted.items():
        endings = Counter()
        trials = 0
        while endings.total() < count:
            seed = f"{fault.__name__}-{trials}"
            try:
                endings.update(fault(Trial(Path(scratch, seed), reference), random.Random(seed)))
            except Exception as error:
                error.add_note(f"This was the trial {seed}.")
                raise
            trials += 1
        print(f"{fault.__name__}: {endings.total()} in {trials} folders, all with the reference digest")
        for ending, times in sorted(endings.items()):
            print(f"  {times:3}  {ending}", flush=True)
