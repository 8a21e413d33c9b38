"""Receipts: in-toto statements of what a stage read, what it ran and what it wrote."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct, field, structs

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.files import Json, plain, read_json, write_json
from foldseal.format.code import Code
from foldseal.format.documents import as_json, parse_document
from foldseal.format.job_id import JobId
from foldseal.format.schemas import schema

Typed = TypeVar("Typed")

STATEMENT = "https://in-toto.io/Statement/v1"
PREDICATE = "urn:foldseal:receipt:1"

SOURCE = "source/"
"""The prefix of inputs that are the user's data, which no stage wrote."""

WHOLE_SOURCE = "source/*"
"""The name of a source with a folder in it, whose files are one input."""

USER_CODE = "code/"
"""The prefix of inputs that are the user's modules, which no stage wrote."""

INPUTS = "inputs/"
"""The prefix of what `options.inputs` declares."""

DONORS = "donors/"
"""The prefix of inputs from another study's bundle, before that bundle's digest."""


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


@dataclass(frozen=True)
class Receipt:
    job_id: JobId
    settings: Json
    code: Code
    inputs: Mapping[str, Artifact]
    """By role, such as `view` or `model`."""
    outputs: tuple[Artifact, ...] = ()
    builds: Mapping[str, str] = dataclasses.field(default_factory=dict, compare=False)
    """What ran, of each library whose build `code` leaves open."""

    @property
    def read_digests(self) -> dict[str, str]:
        return {role: artifact.sha256 for role, artifact in self.inputs.items()}

    @property
    def key(self) -> str:
        """Everything that decides the outputs, and no name of a file, arm or fold."""
        keyed = {"settings": self.settings, "inputs": self.read_digests, "code": structs.asdict(self.code)}
        return digests.of_json(keyed | {"stage": self.job_id.stage})

    def settings_as(self, shape: type[Typed]) -> Typed:
        """Raise `IntegrityError` unless its settings have the fields of `shape`."""
        return parse_document(self.settings, shape, self.job_id.receipt)

    def write(self, path: Path) -> None:
        """Validate it against the schema, and write it."""
        write_json(path, self._valid_document)

    @cached_property
    def _valid_document(self) -> Json:
        predicate = _Predicate(
            self.job_id.stage,
            self.job_id.coordinates,
            self.key,
            {role: _Descriptor.of(artifact) for role, artifact in self.inputs.items()},
            plain(self.settings),
            Code(**plain(structs.asdict(self.code))),
            dict(self.builds),
        )
        statement = _Statement(STATEMENT, list(map(_Descriptor.of, self.outputs)), PREDICATE, predicate)
        schema("receipt").check(document := as_json(statement), Path(self.job_id.receipt))
        return document

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        """Raise `IntegrityError` unless it has a receipt's types and its own key. No schema is applied."""
        return cls.parse(read_json(path), path)

    @classmethod
    def parse(cls, document: object, path: Path) -> "Receipt":
        """As `read`, for a file that has been read already."""
        statement = parse_document(document, _Statement, path)
        predicate = statement.predicate
        receipt = cls(
            parse_document({**predicate.instance, "stage": predicate.stage}, JobId, path),
            predicate.settings,
            predicate.code,
            {role: descriptor.artifact for role, descriptor in predicate.inputs.items()},
            tuple(descriptor.artifact for descriptor in statement.subject),
            predicate.builds,
        )
        try:
            is_honest = receipt.key == predicate.key
        except ValueError:  # NaN in the settings, which no key can be made of
            is_honest = False
        if not is_honest:
            raise IntegrityError(path, "its key is not the digest of its stage, settings, inputs and code.")
        return receipt


class _Digest(Struct):
    sha256: str


class _Descriptor(Struct):
    name: str
    digest: _Digest

    @classmethod
    def of(cls, artifact: Artifact) -> "_Descriptor":
        return cls(artifact.name, _Digest(artifact.sha256))

    @property
    def artifact(self) -> Artifact:
        return Artifact(self.name, self.digest.sha256)


class _Predicate(Struct, forbid_unknown_fields=True, omit_defaults=True):
    stage: str
    instance: dict[str, str | int]
    key: str
    inputs: dict[str, _Descriptor]
    settings: Json
    code: Code
    builds: dict[str, str] = {}


class _Statement(Struct, rename="camel", forbid_unknown_fields=True):
    type: str = field(name="_type")
    subject: list[_Descriptor]
    predicate_type: str
    predicate: _Predicate
