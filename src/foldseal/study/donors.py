"""The donors of warm starts: another arm of the study, or a model in a sealed bundle."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from foldseal import digests
from foldseal.errors import InputError, LeakError, suggest
from foldseal.files import Json, read_json
from foldseal.format import bag
from foldseal.format.concealment import is_private
from foldseal.format.job_id import JobId
from foldseal.format.receipts import Receipt, source_digest
from foldseal.format.source_paths import sources_of
from foldseal.format.splits import reserve_fold
from foldseal.provenance.layout import Results
from foldseal.provenance.memo import Memo
from foldseal.study.sources import Sources
from foldseal.verify.items import Items


class _Bundle(NamedTuple):
    root: Path
    unchecked: dict[str, str]
    """The digests of the payload's files that have not been asked for yet."""
    items: Items | None


@dataclass
class Donors:
    folder: Path
    study: Json
    """Its `name`, `source`, `split` and `diagnostic` at least."""
    sources: Sources
    _bundles: dict[str, _Bundle] = field(default_factory=dict)

    def resolve(self, declared: Json, arms: Collection[str]) -> Json:
        """`declared` with its defaults, and with a bundle's digest in place of its path."""
        if "bundle" not in declared:
            if declared.keys() != {"arm"}:
                raise InputError(
                    "warm_start takes a bundle, or else just the arm of this study to start from."
                )
            return {"arm": _choose("arm", declared["arm"], arms)}
        items = self.folder / declared["items"] if "items" in declared else None
        digest = self._open(self.folder / declared["bundle"], items)
        study = read_json(self.file(digest, "study.json"))
        if "arm" not in declared and len(study["arms"]) > 1:
            raise InputError(f"warm_start needs the bundle's arm. {suggest('', study['arms'])}")
        if study.get("diagnostic") and not self.study["diagnostic"]:
            raise InputError("the donor of warm_start is from a diagnostic study, so this must be one too.")
        if ("parts" in study) != ("parts" in self.study):
            raise InputError(
                "only one of this study and the donor of warm_start has parts, so their ids differ."
            )
        self._require_comparable(digest, study, trusted=declared.get("trust_ids", False))
        return {
            "bundle": digest,
            "trust_ids": declared.get("trust_ids", False),
            "arm": _choose("arm", declared.get("arm", next(iter(study["arms"]))), study["arms"]),
            "fold": declared.get("fold", None if "folds" in study["split"] else 0),
            "seed": int(
                _choose("seed", str(declared.get("seed", study["seeds"][0])), list(map(str, study["seeds"])))
            ),
        }

    def reserve_fold(self, digest: str) -> int:
        return reserve_fold(read_json(self.file(digest, "study.json"))["split"])

    def output(self, digest: str, writer: JobId, file: str) -> Path:
        """A file as its job wrote it. Of a private bundle, only the items show what the donor saw."""
        name, (root, _, items) = writer.file(file), self._bundles[digest]
        is_sealed = file == "model.safetensors" and (root / bag.PAYLOAD / name).exists()
        if is_sealed or not is_private(read_json(self.file(digest, "study.json"))):
            return self.file(digest, name)
        receipt = Receipt.read(self.file(digest, writer.receipt))
        if items is None:
            raise InputError(
                "the donor of warm_start is a private bundle, which cannot show that it saw no held unit. "
                f"Ask its authors for their folder results/NAME/items/{digest}, and name that as "
                "warm_start.items."
            )
        return items.file(name, [receipt])

    def file(self, digest: str, name: str) -> Path:
        """A file of that bundle's payload, held to its manifest."""
        root, unchecked, _ = self._bundles[digest]
        entry = f"{bag.PAYLOAD}/{name}"
        if not (root / entry).is_file():
            raise InputError(f"warm_start needs {name}, which the bundle {root} does not have.")
        if entry in unchecked:
            bag.check_payload(root, {entry: unchecked.pop(entry)}, digests.of_file)
        return root / entry

    def _require_comparable(self, digest: str, theirs: Json, *, trusted: bool) -> None:
        """The check for held units goes by their ids, so an id must mean one thing in both studies."""
        read = source_digest(Receipt.read(self.file(digest, JobId("admit").receipt)).read_digests)
        if read and self.source_digest:
            same = read == self.source_digest
        else:
            same = sources_of(theirs) == sources_of(self.study)
        if same and (by := theirs["split"].get("by")) != self.study["split"].get("by"):
            raise LeakError(
                f"The warm start is refused: its donor split this very source by {by}, so it was trained on "
                "parts of the units that this study holds out. Take a donor with the same split.by."
            )
        if not same and not trusted:
            raise InputError(
                "the donor of warm_start was trained on another source, so only the ids can show whether it "
                "saw a held unit. If whatever the two share has the same id in both, add trust_ids: true."
            )

    @cached_property
    def source_digest(self) -> str | None:
        return self.sources.digest(Memo(Results.of(self.study["name"]).memo))

    def _open(self, root: Path, items: Path | None) -> str:
        if not (root / bag.TAG_MANIFEST).is_file():
            raise InputError(f"warm_start.bundle leads to {root}, which is not a bundle.")
        digest = digests.of_file(root / bag.TAG_MANIFEST)
        if digest not in self._bundles or items:
            self._bundles[digest] = _Bundle(root, bag.open_bag(root, digest), Items.of(root, digest, items))
        return digest


def _choose(what: str, name: str, choices: Collection[str]) -> str:
    if name not in choices:
        raise InputError(f'warm_start names the unknown {what} "{name}". {suggest(name, choices)}')
    return name
