"""The donors of warm starts: another arm of the study, or a model in a sealed bundle."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from foldseal import digests
from foldseal.bundle.items import items_of
from foldseal.errors import InputError, LeakError, require_known, suggest
from foldseal.files import Json, read_json
from foldseal.format import bag, layout
from foldseal.format.job_id import JobId
from foldseal.format.receipts import Receipt, source_digest
from foldseal.format.splits import Split
from foldseal.format.study import Settings
from foldseal.provenance.layout import Results
from foldseal.provenance.memo import Memo
from foldseal.study.sources import Sources
from foldseal.study.written import Written
from foldseal.verify.items import Items


class _WrittenStart(msgspec.Struct, frozen=True, omit_defaults=True):
    bundle: str | None = None
    items: str | None = None
    trust_ids: bool = False
    arm: str | None = None
    fold: int | msgspec.UnsetType | None = msgspec.UNSET
    seed: int | None = None


@dataclass
class DonorBundle:
    """Each file is held to the manifest when it is first asked for."""

    root: Path
    unchecked: dict[str, str]
    items: Items | None

    @cached_property
    def study(self) -> Settings:
        return Settings.parse(read_json(path := self.file(layout.STUDY)), path)

    def file(self, name: str) -> Path:
        entry = f"{bag.PAYLOAD}/{name}"
        if not (self.root / entry).is_file():
            raise InputError(f"warm_start needs {name}, which the bundle {self.root} does not have.")
        if entry in self.unchecked:
            bag.check_payload(self.root, {entry: self.unchecked.pop(entry)}, digests.of_file)
        return self.root / entry

    def output(self, writer: JobId, file: str) -> Path:
        """A file as its job wrote it. Of a private bundle, only the items show what the donor saw."""
        name = writer.file(file)
        if not self.study.is_private or (file == layout.MODEL and (self.root / bag.PAYLOAD / name).exists()):
            return self.file(name)
        receipt = Receipt.read(self.file(writer.receipt))
        if self.items is None:
            raise InputError(
                "the donor of warm_start is a private bundle, which cannot show that it saw no held unit. "
                "Ask its authors for their folder results/NAME/items/"
                f"{digests.of_file(self.root / bag.TAG_MANIFEST)}, and name that as warm_start.items."
            )
        return self.items.file(name, [receipt])


@dataclass
class Donors:
    folder: Path
    written: Written
    parts: Mapping[str | None, Json]
    split: Split
    sources: Sources
    bundles: dict[str, DonorBundle] = field(default_factory=dict)
    """Those that `resolve` has met, by digest."""

    @cached_property
    def source_digest(self) -> str | None:
        return self.sources.digest(Memo(Results.of(self.written.name).memo))

    def resolve(self, warm_start: Mapping[str, object] | None) -> dict[str, object] | None:
        """`warm_start` with its defaults, and with a bundle's digest in place of its path."""
        if warm_start is None:
            return None
        start = msgspec.convert(warm_start, _WrittenStart)
        if start.bundle is None:
            if start.arm is None or len(warm_start) > 1:
                raise InputError(
                    "warm_start takes a bundle, or else just the arm of this study to start from."
                )
            return {"arm": _choose("arm", start.arm, self.written.arms)}
        digest = self._open(self.folder / start.bundle, self.folder / start.items if start.items else None)
        theirs = self.bundles[digest].study
        if start.arm is None and len(theirs.arms) > 1:
            raise InputError(f"warm_start needs the bundle's arm. {suggest('', theirs.arms)}")
        self._require_comparable(self.bundles[digest], trusted=start.trust_ids)
        usual_fold = None if theirs.split.has_folds else 0
        seed = theirs.seeds[0] if start.seed is None else start.seed
        return {
            "bundle": digest,
            "trust_ids": start.trust_ids,
            "arm": _choose("arm", start.arm or next(iter(theirs.arms)), theirs.arms),
            "fold": usual_fold if start.fold is msgspec.UNSET else start.fold,
            "seed": int(_choose("seed", str(seed), list(map(str, theirs.seeds)))),
        }

    def _require_comparable(self, donor: DonorBundle, *, trusted: bool) -> None:
        """The check for held units goes by their ids, so an id must mean one thing in both studies."""
        theirs = donor.study
        if theirs.diagnostic and not self.written.diagnostic:
            raise InputError("the donor of warm_start is from a diagnostic study, so this must be one too.")
        if bool(theirs.parts) != bool(self.written.parts):
            raise InputError(
                "only one of this study and the donor of warm_start has parts, so their ids differ."
            )
        read = source_digest(Receipt.read(donor.file(JobId("admit").receipt)).read_digests)
        same = read == self.source_digest if read and self.source_digest else theirs.sources == self.parts
        if same and theirs.split.by != self.split.by:
            raise LeakError(
                f"The warm start is refused: its donor split this very source by {theirs.split.by}, so it "
                "was trained on parts of the units that this study holds out. Take a donor with the same "
                "split.by."
            )
        if not same and not trusted:
            raise InputError(
                "the donor of warm_start was trained on another source, so only the ids can show whether it "
                "saw a held unit. If whatever the two share has the same id in both, add trust_ids: true."
            )

    def _open(self, root: Path, items: Path | None) -> str:
        if not (root / bag.TAG_MANIFEST).is_file():
            raise InputError(f"warm_start.bundle leads to {root}, which is not a bundle.")
        digest = digests.of_file(root / bag.TAG_MANIFEST)
        if digest not in self.bundles or items:
            self.bundles[digest] = DonorBundle(
                root, bag.open_bag(root, digest), items_of(root, digest, items)
            )
        return digest


def _choose(what: str, name: str, choices: Collection[str]) -> str:
    require_known("warm_start", what, name, choices)
    return name
