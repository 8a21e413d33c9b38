"""The RO-Crate description of a bundle's payload."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import quote

from foldseal.files import Json
from foldseal.format.layout import CRATE
from foldseal.format.receipts import Receipt
from foldseal.format.study import Settings

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".parquet": "application/vnd.apache.parquet",
    ".py": "text/x-python",
}


def describe(study: Settings, files: Iterable[str], receipts: Iterable[Receipt], version: int) -> Json:
    """Each file, and each receipt as the action that made some of them.

    RO-Crate 1.1 requires a `datePublished`, and today's date would give equal results other bytes. So from
    format 4 on, a bundle claims that version only if its study gives a date. `version` is its format.
    """
    sealed = set(files)

    def links(names: Iterable[str]) -> list[Json]:
        return [{"@id": quote(name)} for name in sorted(sealed.intersection(names))]

    actions = [
        {
            "@id": f"#{receipt.job_id.name}",
            "@type": "CreateAction",
            "name": receipt.job_id.name,
            "instrument": {"@id": "#foldseal"},
            "object": links(artifact.name for artifact in receipt.inputs.values()),
            "result": links(artifact.name for artifact in receipt.outputs),
            "subjectOf": {"@id": quote(receipt.job_id.receipt)},
        }
        for receipt in receipts
    ]
    descriptor = {
        "@id": CRATE,
        "@type": "CreativeWork",
        "conformsTo": {"@id": "https://w3id.org/ro/crate/1.1"},
        "about": {"@id": "./"},
    }
    root = {
        "@id": "./",
        "@type": "Dataset",
        "name": study.name,
        "description": f"The sealed held-out results of a foldseal study of the kind {study.kind}.",
        "license": "Not stated. Ask the study's authors.",
        "hasPart": links(sealed),
        "mentions": [{"@id": action["@id"]} for action in actions],
    }
    if study.publish.date:
        root["datePublished"] = study.publish.date
    elif version >= 4:
        del descriptor["conformsTo"]
    software = {"@id": "#foldseal", "@type": "SoftwareApplication", "name": "foldseal"}
    parts = [
        {
            "@id": quote(name),
            "@type": "File",
            "encodingFormat": _MEDIA_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream"),
        }
        for name in sorted(sealed)
    ]
    graph = [descriptor, root, software, *parts, *actions]
    return {"@context": "https://w3id.org/ro/crate/1.1/context", "@graph": graph}
