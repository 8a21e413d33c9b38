"""The audit of a working run: schemas, digests and lineage, with every file hashed afresh."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from foldseal import digests
from foldseal.errors import InputError, IntegrityError
from foldseal.format.receipts import Receipt, tree_digest
from foldseal.format.schemas import schema
from foldseal.provenance.layout import Results
from foldseal.provenance.trees import Tree
from foldseal.verify import lineage


@dataclass(frozen=True)
class Audit:
    receipts: int
    files: int
    faults: list[IntegrityError]


def audit(
    results: Results, outside: Mapping[str, Path], trees: Mapping[str, Tree], planned: Iterable[str]
) -> Audit:
    """Check `results`, its inputs from `outside` that are at hand, and that no `planned` file is stray."""
    names = list(results.receipts())
    if not names:
        raise InputError(f"{results.root} holds no receipts. Name a folder such as results/NAME.")
    faults: list[IntegrityError] = []
    receipts: dict[str, Receipt] = {}
    for name in names:
        try:
            receipts[name] = Receipt.parse(schema("receipt").read(results.root / name), results.root / name)
        except IntegrityError as fault:
            faults.append(fault)

    outputs = [output.name for receipt in receipts.values() for output in receipt.outputs]
    paths = {name: results.root / name for name in [*names, *outputs]} | dict(outside)
    files = {name: digests.of_file(path) for name, path in paths.items() if path.is_file()}
    for name, tree in trees.items():
        members = {member: Path(path) for member, path in tree.files().items() if Path(path).is_file()}
        if members:
            files[name] = tree_digest({member: digests.of_file(path) for member, path in members.items()})
    faults += [IntegrityError(name, "is missing.") for name in outputs if name not in files]
    unexplained = [name for name in planned if name not in paths and (results.root / name).exists()]
    faults += [IntegrityError(name, "has no valid receipt.") for name in unexplained]
    faults += lineage.faults(receipts, files)
    return Audit(len(receipts), len(files), faults)
