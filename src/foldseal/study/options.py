"""The options of each arm, and of each fold that the study treats apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from msgspec import structs

from foldseal.errors import InputError, require_known
from foldseal.files import Json
from foldseal.format.options import Gate, common_options, key_of
from foldseal.format.splits import Split
from foldseal.format.study import Override
from foldseal.study.donors import Donors
from foldseal.study.kind import Kind
from foldseal.study.settings import resolve
from foldseal.study.written import Written, WrittenOverride


@dataclass(frozen=True)
class Options:
    kind: Kind
    schema: Json
    written: Written
    split: Split
    donors: Donors

    def of_arms(self) -> dict[str, Json]:
        """The whole options of each."""
        arms = self.written.arms
        if len({name.casefold() for name in arms}) < len(arms):
            raise InputError(
                "two arms differ only in letter case, so on some disks they would share a folder."
            )
        self._check(self.written.options, "options")
        for name, own in arms.items():
            self._check(own or {}, "arms", name)
        resolved = {name: self._resolve(name, {}) for name in arms}
        for option in self.kind.task:
            if len({repr(options[option]) for options in resolved.values()}) > 1:
                raise InputError(
                    f'the arms differ in "{option}", so they answer different questions. Split them.'
                )
        return resolved

    def of_folds(self) -> Iterator[Override]:
        """One for each arm, fold and part whose options differ from the arm's."""
        changes: dict[tuple[str, int, str], Json] = {}
        for index, override in enumerate(self.written.overrides):
            self._check_override(override, f"overrides.{index}")
            for arm, part in product(self.written.arms, self.written.parts or [""]):
                if (
                    override.options
                    and override.fold is not None
                    and override.covers(arm, override.fold, part)
                ):
                    changes.setdefault((arm, override.fold, part), {}).update(override.options)
        for (arm, fold, part), change in sorted(changes.items()):
            usual, own = self._resolve(arm, {}), self._resolve(arm, change)
            if differing := {name: own[name] for name in sorted(own) if own[name] != usual[name]}:
                yield Override(arm, fold, differing, part or None)

    def of_gates(self, gates: list[Gate]) -> list[Gate]:
        """The options of each must suit every arm."""
        if len({gate.name.casefold() for gate in gates}) < len(gates):
            raise InputError("two gates have one name.")
        resolved = []
        for index, gate in enumerate(gates):
            if gate.fall is not None and (gate.epochs or 4) < 4:
                raise InputError(f"gates.{index} asks for a fall, which needs at least four epochs.")
            self._check(gate.options, "gates", str(index), "options")
            whole = [self._resolve(arm, gate.options) for arm in self.written.arms]
            resolved.append(structs.replace(gate, options={name: whole[0][name] for name in gate.options}))
        return resolved

    def of_trial(self, arm: str, usual: Json, change: Json) -> Json:
        """From the arm's whole options, so that a sealed study gives the same."""
        self._check(change, "arms", arm, "tune")
        return self._completed(usual | change)

    def _check_override(self, override: WrittenOverride, place: str) -> None:
        if (override.fold or 0) >= (folds := self.split.fold_count):
            raise InputError(f"{place}.fold is {override.fold}, but the folds are 0 to {folds - 1}.")
        if override.arm is not None:
            require_known(place, "arm", override.arm, self.written.arms)
        if override.part is not None:
            require_known(place, "part", override.part, self.written.parts or ())
        if override.options and override.fold is None:
            raise InputError(f"{place} has options but no fold. Options for every fold go under arms.")
        self._check(override.options, place, "options")
        if shared := [name for name in (*self.kind.task, "snapshot_every") if name in override.options]:
            raise InputError(f'{place} changes "{shared[0]}", which all folds must share to be pooled.')

    def _check(self, some: Json, *place: str) -> None:
        resolve(self.schema | {"required": []}, some, *place)

    def _resolve(self, arm: str, change: Json) -> Json:
        return self._completed(self.written.options | (self.written.arms[arm] or {}) | change)

    def _completed(self, given: Json) -> Json:
        options = resolve(self.schema, given, "options")
        variables = key_of("environment", options)
        options |= {
            "warm_start": self.donors.resolve(options["warm_start"]),
            variables: {name: str(value) for name, value in options[variables].items()},
        }
        options = dict(self.kind.for_options(options)) if self.kind.for_options else options
        return options | self._selection(options)

    def _selection(self, options: Json) -> dict[str, str | float]:
        """No unit is set aside unless something asks for it: the study, or the kind's `for_options`."""
        common = common_options(options)
        share = common.validation
        if self.split.validation is not None:
            if share:
                raise InputError(
                    "options.validation and split.validation both choose validation units. Keep one."
                )
        elif common.select == "best_validation":
            if share == 0:
                raise InputError(
                    "select: best_validation needs validation units, but options.validation is 0."
                )
            share = share or self.kind.validation_share
        return {"select": common.select or "last", "validation": share or 0.0}
