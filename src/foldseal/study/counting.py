"""`folds: each`. The plan needs the count of folds, so the source is read before it, and the count kept."""

from functools import partial
from itertools import chain

from msgspec import structs

from foldseal import digests
from foldseal.errors import InputError
from foldseal.format.documents import as_json
from foldseal.provenance.caches import remembered_count
from foldseal.provenance.code import CodeIndex
from foldseal.provenance.importing import exact_imports, resolve
from foldseal.provenance.layout import Results
from foldseal.provenance.memo import Memo
from foldseal.study.study import Study
from foldseal.study.trust import references

EACH = "each"


def count_units(study: Study) -> int:
    """How many folds it takes to hold each unit out by itself. Copies that stay together count as one.

    Raises:
        InputError: The source is refused, or the parts have different counts.
    """
    memo = Memo(Results.of(study.name).memo)
    own = (references(study.kind.code, source).values() for source in study.settings.sources.values())
    calls = [study.kind.read, "foldseal.data.sources:read_and_admit", *chain.from_iterable(own)]
    code = CodeIndex(study.path.parent).identify({call: call for call in calls})
    inputs = {name: tree.contents(memo) for name, tree in study.inputs.items()}
    key = digests.of_json([as_json(study.reading), as_json(code), study.sources.digest(memo), inputs])
    return remembered_count(key, partial(_count, study, memo))


def _count(study: Study, memo: Memo) -> int:
    from foldseal.data.division import AdmittedUnits
    from foldseal.data.files import Files
    from foldseal.data.sources import read_and_admit, sources

    roots = list(study.sources.roots.values())
    files = partial(Files.among, roots, study.sources.tree.contents(memo).get)
    counts = set()
    with exact_imports(study.path.parent):
        for part, source in sources(study.reading, roots).items():
            dataset, _ = read_and_admit(resolve(study.kind.read), source, study.reading, part, files)
            split = structs.replace(study.settings.split.within(part), folds=len(dataset.units))
            counts.add(len(set(split.dealt(AdmittedUnits(dataset), 0)) - {split.reserve_fold}))
    if len(counts) > 1:
        raise InputError(
            f"split.folds is each, but the parts have from {min(counts):,} to {max(counts):,} units, and "
            "need one count of folds. Give a number."
        )
    return counts.pop()
