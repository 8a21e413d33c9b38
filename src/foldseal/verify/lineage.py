"""Checks that receipts tell one story. They take parsed receipts and digests, and do no I/O."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from foldseal.errors import IntegrityError
from foldseal.format.layout import LOCK
from foldseal.format.receipts import DONORS, INPUTS, SOURCE, USER_CODE, Receipt


def faults(receipts: Mapping[str, Receipt], files: Mapping[str, str]) -> Iterator[IntegrityError]:
    """Every contradiction among `receipts`, by file name, and the digests of the `files` at hand."""
    producers: dict[str, Receipt] = {}
    written = {name: digest for name, digest in files.items() if name in receipts}
    for name, receipt in receipts.items():
        job_id = receipt.job_id
        if name != job_id.receipt:
            yield IntegrityError(name, f"is the receipt that belongs at {job_id.receipt}.")
        for output in receipt.outputs:
            if output.name != job_id.file(PurePosixPath(output.name).name):
                yield IntegrityError(name, f"claims {output.name}, which lies outside its folder.")
            if producers.setdefault(output.name, receipt) is not receipt:
                yield IntegrityError(output.name, "is claimed by two receipts.")
            if files.get(output.name, output.sha256) != output.sha256:
                yield IntegrityError(output.name, f"is not the file that {name} records.")
            written[output.name] = output.sha256

    outside = dict(files)
    for name, receipt in receipts.items():
        for role, read in receipt.inputs.items():
            if read.name.startswith((SOURCE, USER_CODE, INPUTS, DONORS, LOCK)):
                if outside.setdefault(read.name, read.sha256) != read.sha256:
                    yield IntegrityError(read.name, f"is not the file that {name} read.")
            elif read.name not in written:
                yield IntegrityError(name, f"read {read.name}, which no receipt accounts for.")
            elif written[read.name] != read.sha256:
                yield IntegrityError(name, f"read another {read.name} than the one recorded here.")
            elif read.name in producers and _crosses(producers[read.name], receipt, role):
                yield IntegrityError(name, f"read {read.name}, which belongs to another view, arm or seed.")


def _crosses(producer: Receipt, consumer: Receipt, role: str) -> bool:
    """A fit may read its own earlier phases, and take its donor from another arm."""
    free = {"extensions", "arm"} if role in ("donor", "donor_history") else {"extensions"}
    ours, theirs = consumer.job_id.coordinates, producer.job_id.coordinates
    return any(ours[name] != theirs[name] for name in (ours.keys() & theirs.keys()) - free)
