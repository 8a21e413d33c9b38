"""The donors of warm starts: another arm of the study, or a model in a sealed bundle."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from foldseal.bundle import bag
from foldseal.errors import InputError, suggest
from foldseal.files import Json, read_json
from foldseal.provenance import digests


class _Bundle(NamedTuple):
    root: Path
    unchecked: dict[str, str]
    """The digests of the payload's files that have not been asked for yet."""


@dataclass
class Donors:
    folder: Path
    _bundles: dict[str, _Bundle] = field(default_factory=dict)

    def resolve(self, declared: Json, arms: Collection[str]) -> Json:
        """`declared` with its defaults, and with a bundle's digest in place of its path."""
        if "bundle" not in declared:
            if declared.keys() != {"arm"}:
                raise InputError(
                    "warm_start takes a bundle, or else just the arm of this study to start from."
                )
            return {"arm": _choose("arm", declared["arm"], arms)}
        digest = self._open(self.folder / declared["bundle"])
        study = read_json(self.file(digest, "study.json"))
        if "arm" not in declared and len(study["arms"]) > 1:
            raise InputError(f"warm_start needs the bundle's arm. {suggest('', study['arms'])}")
        return {
            "bundle": digest,
            "arm": _choose("arm", declared.get("arm", next(iter(study["arms"]))), study["arms"]),
            "fold": declared.get("fold", None if "folds" in study["split"] else 0),
            "seed": int(
                _choose("seed", str(declared.get("seed", study["seeds"][0])), list(map(str, study["seeds"])))
            ),
        }

    def file(self, digest: str, name: str) -> Path:
        """A file of that bundle's payload, held to its manifest."""
        root, unchecked = self._bundles[digest]
        entry = f"{bag.PAYLOAD}/{name}"
        if not (root / entry).is_file():
            raise InputError(f"warm_start needs {name}, which the bundle {root} does not have.")
        if entry in unchecked:
            bag.check_payload(root, {entry: unchecked.pop(entry)}, digests.of_file)
        return root / entry

    def _open(self, root: Path) -> str:
        if not (root / bag.TAG_MANIFEST).is_file():
            raise InputError(f"warm_start.bundle leads to {root}, which is not a bundle.")
        digest = digests.of_file(root / bag.TAG_MANIFEST)
        if digest not in self._bundles:
            self._bundles[digest] = _Bundle(root, bag.open_bag(root, digest))
        return digest


def _choose(what: str, name: str, choices: Collection[str]) -> str:
    if name not in choices:
        raise InputError(f'warm_start names the unknown {what} "{name}". {suggest(name, choices)}')
    return name
