"""The options of each arm, and of each fold that the study treats apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.format.declared import key_of
from foldseal.format.splits import fold_count
from foldseal.study.donors import Donors
from foldseal.study.kind import Kind
from foldseal.study.settings import resolve


@dataclass(frozen=True)
class Options:
    kind: Kind
    schema: Json
    common: Json
    arms: Json
    """As written: what each replaces of `common`."""
    split: Json
    donors: Donors
    parts: list[str]

    def of_arms(self) -> dict[str, Json]:
        if len({name.casefold() for name in self.arms}) < len(self.arms):
            raise InputError(
                "two arms differ only in letter case, so on some disks they would share a folder."
            )
        self._check(self.common, "options")
        for name, own in self.arms.items():
            self._check(own or {}, "arms", name)
        resolved = {name: self._resolve(name, {}) for name in self.arms}
        for option in self.kind.task:
            if len({repr(options[option]) for options in resolved.values()}) > 1:
                raise InputError(
                    f'the arms differ in "{option}", so they answer different questions. Split them.'
                )
        return resolved

    def of_folds(self, overrides: list[Json]) -> Iterator[Json]:
        """An `arm`, a `fold`, perhaps a `part`, and the `options` that differ there, wherever any do."""
        changes: dict[tuple[str, int, str], Json] = {}
        for index, override in enumerate(overrides):
            self._check_override(override, f"overrides.{index}")
            for arm, part in product(self.arms, self.parts or [""]):
                if override["options"] and (override.get("arm", arm), override.get("part", part)) == (
                    arm,
                    part,
                ):
                    changes.setdefault((arm, override["fold"], part), {}).update(override["options"])
        for (arm, fold, part), change in sorted(changes.items()):
            usual, own = self._resolve(arm, {}), self._resolve(arm, change)
            if differing := {name: own[name] for name in sorted(own) if own[name] != usual[name]}:
                yield {"arm": arm, "fold": fold, "options": differing} | ({"part": part} if part else {})

    def of_gates(self, gates: list[Json]) -> list[Json]:
        """The options of each must suit every arm."""
        if len({each["name"].casefold() for each in gates}) < len(gates):
            raise InputError("two gates have one name.")
        resolved = []
        for index, gate in enumerate(gates):
            if gate["fall"] is not None and (gate["epochs"] or 4) < 4:
                raise InputError(f"gates.{index} asks for a fall, which needs at least four epochs.")
            self._check(gate["options"], "gates", str(index), "options")
            whole = [self._resolve(arm, gate["options"]) for arm in self.arms]
            resolved.append(gate | {"options": {name: whole[0][name] for name in gate["options"]}})
        return resolved

    def _check_override(self, override: Json, place: str) -> None:
        folds = fold_count(self.split)
        if override.get("fold", 0) >= folds:
            raise InputError(f"{place}.fold is {override['fold']}, but the folds are 0 to {folds - 1}.")
        if (arm := override.get("arm")) is not None and arm not in self.arms:
            raise InputError(f'{place} names the unknown arm "{arm}". {suggest(arm, self.arms)}')
        if (part := override.get("part")) is not None and part not in self.parts:
            raise InputError(f'{place} names the unknown part "{part}". {suggest(part, self.parts)}')
        if override["options"] and "fold" not in override:
            raise InputError(f"{place} has options but no fold. Options for every fold go under arms.")
        self._check(override["options"], place, "options")
        for option in (*self.kind.task, "snapshot_every"):
            if option in override["options"]:
                raise InputError(f'{place} changes "{option}", which all folds must share to be pooled.')

    def _check(self, some: Json, *place: str) -> None:
        resolve(self.schema | {"required": []}, some, *place)

    def _resolve(self, arm: str, change: Json) -> Json:
        options = resolve(self.schema, self.common | (self.arms[arm] or {}) | change, "options")
        if options["warm_start"] is not None:
            options["warm_start"] = self.donors.resolve(options["warm_start"], self.arms)
        variables = key_of("environment", options)
        options[variables] = {name: str(value) for name, value in options[variables].items()}
        options = dict(self.kind.for_options(options)) if self.kind.for_options else options
        return _with_validation(options, self.split, self.kind.validation_share)


def _with_validation(options: Json, split: Json, usual_share: float) -> Json:
    """No unit is set aside unless something asks for it: the study, or the kind's `for_options`."""
    share, selects = options["validation"], options["select"] == "best_validation"
    if "validation" in split:
        if share:
            raise InputError(
                "options.validation and split.validation both choose validation units. Keep one."
            )
    elif selects and share == 0:
        raise InputError("select: best_validation needs validation units, but options.validation is 0.")
    elif selects and share is None:
        share = usual_share
    return options | {"select": options["select"] or "last", "validation": share or 0.0}
