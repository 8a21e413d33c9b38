"""Receipts: in-toto statements of what a stage read, what it ran and what it wrote."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.files import Json, plain
from foldseal.format.job_id import JobId
from foldseal.format.schemas import schema

STATEMENT = "https://in-toto.io/Statement/v1"
PREDICATE = "urn:foldseal:receipt:1"

SOURCE = "source/"
"""The prefix of inputs that are the user's data, which no stage wrote."""

USER_CODE = "code/"
"""The prefix of inputs that are the user's modules, which no stage wrote."""

WHOLE_SOURCE = "source/*"
"""The name of a source with a folder in it, whose files are one input."""

INPUTS = "inputs/"
"""The prefix of what `options.inputs` declares."""

LOCK = "lock.json"
"""The name of the study's lock, which no stage wrote."""

DONORS = "donors/"
"""The prefix of inputs from another study's bundle, before that bundle's digest."""


ANSWERS = "fit.answers.parquet"
"""The output of `answer`. With its two dots, it is the name of no kind's table."""

OUT_OF_FOLD = "out_of_fold.parquet"
"""The output of `predict`."""


def source_digest(read: Mapping[str, str]) -> str | None:
    """One digest for the source, from what admission `read`, by role. A single file's is its own."""
    source = {role: digest for role, digest in read.items() if not role.startswith(INPUTS)}
    return source.get("source") or (digests.of_json(source) if source else None)


def tree_digest(contents: Mapping[str, str]) -> str:
    """From the digest of each file, by its name. Locks and ledgers know a source by it."""
    return digests.of_json({f"source/{name}": digest for name, digest in contents.items()})


def input_name(declared: str) -> str:
    """What a receipt calls one of `options.inputs`. Such a name has no part that is empty or all dots."""
    return INPUTS + "/".join(part if part.strip(".") else f"_{part}" for part in declared.split("/"))


class Artifact(NamedTuple):
    name: str
    sha256: str

    def descriptor(self) -> Json:
        return {"name": self.name, "digest": {"sha256": self.sha256}}

    @classmethod
    def described(cls, descriptor: Json) -> "Artifact":
        return cls(descriptor["name"], descriptor["digest"]["sha256"])


@dataclass(frozen=True)
class Receipt:
    job_id: JobId
    settings: Json
    code: Json
    inputs: Mapping[str, Artifact]
    """By role, such as `view` or `model`."""
    outputs: tuple[Artifact, ...] = ()

    @property
    def read_digests(self) -> dict[str, str]:
        return {role: artifact.sha256 for role, artifact in self.inputs.items()}

    @property
    def key(self) -> str:
        """Everything that decides the outputs, and no name of a file, arm or fold."""
        keyed = {"settings": self.settings, "inputs": self.read_digests, "code": self.code}
        return digests.of_json(keyed | {"stage": self.job_id.stage})

    def write(self, path: Path) -> None:
        predicate = {
            "stage": self.job_id.stage,
            "instance": self.job_id.coordinates,
            "key": self.key,
            "inputs": {role: artifact.descriptor() for role, artifact in self.inputs.items()},
            "settings": plain(self.settings),
            "code": plain(self.code),
        }
        subject = [artifact.descriptor() for artifact in self.outputs]
        schema("receipt").write(
            path, {"_type": STATEMENT, "subject": subject, "predicateType": PREDICATE, "predicate": predicate}
        )

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        statement = schema("receipt").read(path)
        predicate = statement["predicate"]
        receipt = cls(
            JobId(predicate["stage"], **predicate["instance"]),
            predicate["settings"],
            predicate["code"],
            {role: Artifact.described(descriptor) for role, descriptor in predicate["inputs"].items()},
            tuple(map(Artifact.described, statement["subject"])),
        )
        try:
            honest = receipt.key == predicate["key"]
        except ValueError:  # NaN in the settings, which no key can be made of
            honest = False
        if not honest:
            raise IntegrityError(path, "its key is not the digest of its stage, settings, inputs and code.")
        return receipt
