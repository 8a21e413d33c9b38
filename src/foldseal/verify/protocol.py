"""Whether the receipts are those of the sealed study: every stage, wired rightly, with its settings.

This restates the flow on purpose. It shares no code with the planner, which is free to change while
sealed bundles are not. It does no I/O.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from foldseal.errors import IntegrityError
from foldseal.files import Json
from foldseal.format import schemas
from foldseal.format.analysis import Analysis
from foldseal.format.concealment import concealed, is_private
from foldseal.format.crate import CRATE
from foldseal.format.declared import declared, inputs_of
from foldseal.format.job_id import JobId, view_name
from foldseal.format.private_files import MARGINS, TOTALS, is_sealed_in_private, twin
from foldseal.format.receipts import (
    ANSWERS,
    DONORS,
    LOCK,
    OUT_OF_FOLD,
    SOURCE,
    USER_CODE,
    WHOLE_SOURCE,
    Receipt,
    input_name,
    tree_digest,
)
from foldseal.format.source_paths import roots_of, sources_of, without_paths
from foldseal.statistics.reducers import REDUCERS

_DATASET, _FOLDS, _COHORT = "dataset/dataset.h5", "dataset/folds.parquet", "dataset/cohort.parquet"
_ASIDE: Json = {"warm_start": None, "extend": [], "snapshot_every": None}
"""The options of an inner fit or a gate, whatever its arm has."""


class Step(NamedTuple):
    job_id: JobId
    settings: Json
    """Some of the settings that it must have."""
    inputs: set[str]
    sealed: set[str]
    """The outputs that the bundle must hold."""


@dataclass(frozen=True)
class Protocol:
    study: Json
    analysis: Analysis
    receipts: Mapping[str, Receipt]
    version: int

    def check(self, files: Mapping[str, str], withheld_fits: Json) -> set[str]:
        """Returns the files that the bundle would hold if it published its items."""
        names = ["attempt", "receipt", "study", "summary", *(["lock"] if self.version > 1 else [])]
        expected = {"study.json", CRATE, *map(schemas.file_name, names)}
        expected |= {LOCK} if self.analysis.confirmation else set()
        limits = {check["name"]: check["limits"] for check in self.analysis.checks or ()}
        if limits != self.study["compare"].get("checks", {}):
            raise IntegrityError(JobId("summarize").receipt, 'and the study disagree about "checks".')
        self._check_reducers()
        for step in self._steps():
            self._check_step(self._seeded(step))
            expected |= {step.job_id.receipt, *map(step.job_id.file, step.sealed)}
        if self.study["publish"]["data"]:
            expected |= self._published_source(files)
        for name, receipt in self.receipts.items():
            for module, digest in receipt.code["files"].items():
                if not module.startswith(("foldseal/", "foldseal:")):
                    expected.add(USER_CODE + module)
                    if files.get(USER_CODE + module, digest) != digest:
                        raise IntegrityError(USER_CODE + module, f"is not the code that {name} ran.")
        every = expected
        if is_private(self.study):
            expected = {name for name in every if name == CRATE or is_sealed_in_private(name, withheld_fits)}
        for name in sorted(expected.difference(files)):
            raise IntegrityError(name, "is missing, though the study calls for it.")
        for name in sorted(set(files) - expected):
            raise IntegrityError(name, "is an extra file, which the study does not call for.")
        return every - {CRATE}

    def options(self, arm: str | None, view: Json) -> Json:
        """On the view with these settings."""
        options = dict(self.study["arms"][arm])
        for override in self.study.get("overrides", ()):
            if (override["arm"], override["fold"], override.get("part")) == (
                arm,
                view["fold"],
                view.get("part"),
            ):
                options |= override["options"]
        return options

    def _check_reducers(self) -> None:
        """From format 4 on, no figure may use the arithmetic that leaves out the luck of training."""
        names = [estimate["reducer"] for estimate in self.analysis.estimates]
        names += [self.analysis.agreements.get("reducer", "median/1")] if self.analysis.agreements else []
        for name in names:
            if (REDUCERS[name].interval == "percentile") != (self.version < 4):
                raise IntegrityError(
                    JobId("summarize").receipt, f'names the reducer "{name}", which is of another format.'
                )

    def _seeded(self, step: Step) -> Step:
        job_id = step.job_id
        if self.version < 4 or not (job_id.arm or job_id.baseline) or job_id.stage == "snapshot":
            return step
        return step._replace(settings=step.settings | {"stream": job_id.stream})

    def _check_step(self, step: Step) -> None:
        name = step.job_id.receipt
        if name not in self.receipts:
            raise IntegrityError(name, "is missing, though the study calls for it.")
        receipt = self.receipts[name]
        for setting, value in (step.settings if self.version < 4 else concealed(step.settings)).items():
            if receipt.settings.get(setting) != value:
                raise IntegrityError(name, f'and the study disagree about "{setting}".')
        inputs = step.inputs | self._declared_inputs(receipt)
        for other in sorted(inputs ^ {artifact.name for artifact in receipt.inputs.values()}):
            raise IntegrityError(name, f"{'does not read' if other in inputs else 'reads'} {other}.")
        twins = filter(None, map(twin, step.sealed)) if is_private(self.study) else ()
        for output in sorted({*step.sealed, *twins}):
            if step.job_id.file(output) not in (artifact.name for artifact in receipt.outputs):
                raise IntegrityError(name, f"does not record {output}.")

    def _declared_inputs(self, receipt: Receipt) -> set[str]:
        """A fit that runs the authors' code reads all that its options declare. Other jobs may read some."""
        read, known = set(receipt.settings.get("inputs", ())), inputs_of(self.study)
        is_own = not all(call.startswith("foldseal.") for call in receipt.code["calls"].values())
        if known and is_own and "options" in receipt.settings:
            read.update(declared("inputs", receipt.settings["options"]))
        return set(map(input_name, read.intersection(known)))

    def _published_source(self, files: Mapping[str, str]) -> set[str]:
        if (read := self._source()) != {WHOLE_SOURCE}:
            return read
        names = {
            f"{number}{name.removeprefix(root)}": name
            for number, root in enumerate(SOURCE + each for each in roots_of(self.study))
            for name in files
            if f"{name}/".startswith(f"{root}/")
        }
        admit = self.receipts[JobId("admit").receipt]
        if (
            tree_digest({member: files[name] for member, name in names.items()})
            != admit.read_digests["source"]
        ):
            raise IntegrityError(SOURCE, f"does not hold the files that {admit.job_id.receipt} read.")
        return set(names.values())

    def _source(self) -> set[str]:
        """A root is one file or a folder. Before format 4, admission named each file of a folder."""
        admit = self.receipts.get(JobId("admit").receipt)
        read = [artifact.name for artifact in admit.inputs.values()] if admit else []
        if WHOLE_SOURCE in read and roots_of(self.study):
            return {WHOLE_SOURCE}
        names: set[str] = set()
        for root in (SOURCE + name for name in roots_of(self.study)):
            names |= {name for name in read if name.startswith(f"{root}/")} or {root}
        return names

    def views(self) -> list[Json]:
        """Each with the `settings` of its mask, whether it is `proved`, and its `role`.

        A `fold` is one of the summary's. A `final` view has all the development data. A `reserved` one is a
        fold of a reserved part.
        """
        split, locked, views = self.study["split"], bool(self.analysis.confirmation), []
        last = split.get("folds", 1) * split.get("repeats", 1)
        for part in sources_of(self.study):
            prefix, own = (f"{part}.", {"part": part}) if part else ("", {})
            reserve = {"reserve": last} if "reserve" in split and not part else {}
            role = "reserved" if part and part in split.get("reserve", ()) else "fold"
            for fold in range(last) if locked or role == "fold" else ():
                settings = {"fold": fold} | reserve | own
                views.append(
                    {"name": f"{prefix}fold-{fold}", "settings": settings, "proved": True, "role": role}
                )
            if role == "fold" and (self.study.get("final") or (locked and not part)):
                settings = {"fold": last} | own
                views.append(
                    {"name": f"{prefix}final", "settings": settings, "proved": bool(reserve), "role": "final"}
                )
        return views

    def _entries(self, role: str) -> list[Json]:
        """Those views, as the analysis must name them."""
        split = self.study["split"]
        repeated = "repeats" in split and role != "final"
        return [
            {"name": view["name"]}
            | {name: each for name, each in view["settings"].items() if name != "reserve"}
            | ({"repeat": view["settings"]["fold"] // split["folds"]} if repeated else {})
            for view in self.views()
            if view["role"] == role
        ]

    def _steps(self) -> Iterator[Step]:
        study, compare = self.study, self.study["compare"]
        split = {name: value for name, value in study["split"].items() if name != "seed"}
        settings = {name: without_paths(study).get(name) for name in ("source", "parts", "diagnostic")} | {
            "split": split
        }
        yield Step(JobId("admit"), settings, self._source(), {"admission.json"})
        scored = study["split"].get("validation") if compare.get("on_validation") else None
        settings = {"split": study["split"], "links": compare.get("links"), "scored": scored}
        yield Step(JobId("split"), settings, {_DATASET}, {"folds.parquet", "cohort.parquet"})

        reported, histories = {"summary.json", "dataset/admission.json"}, set[str]()
        for step in (step for view in self.views() for step in self._view_steps(view)):
            shown = {"proof.json"} if step.job_id.inner is not None else {"proof.json", "history.json"}
            if step.job_id.extensions is None:
                reported |= set(map(step.job_id.file, step.sealed & shown))
            histories |= set(map(step.job_id.file, step.sealed & {"history.json", "gate.json"}))
            yield step
        evaluations = list(self._evaluation_steps(self.analysis))
        if confirmation := self.analysis.confirmation:
            reserved = self._evaluation_steps(self.analysis.of_reserve())
            evaluations += ((self._locked(step), written) for step, written in reserved)
        evaluations += ((step, {step.job_id.file(ANSWERS)}) for step in self._answer_steps())
        yield from (step for step, _ in evaluations)

        if confirmation:
            own = (
                {"views": self._entries("reserved")}
                if "parts" in study
                else {"view": self._entries("final")[0]}
            )
            confirmation = {name: confirmation[name] for name in ("status", "plan")} | own
        if (self.analysis.agreements or {}).get("pairs", []) != compare.get("agreements", []):
            raise IntegrityError(JobId("summarize").receipt, 'and the study disagree about "agreements".')
        settings = {
            "study": study["name"],
            "views": self._entries("fold"),
            "arms": sorted(study["arms"]),
            "seeds": study["seeds"],
            "criteria": compare["criteria"],
            "contrasts": compare.get("contrasts"),
            "diagnostic": study.get("diagnostic"),
            "intervals": {name: compare[name] for name in ("level", "draws", "seed")},
            "confirmation": confirmation,
        }
        proofs = {name for name in reported if name.endswith("proof.json")}
        tables = {name for _, written in evaluations for name in written}
        merged = {f"{table['name']}.parquet" for table in self.analysis.tables if self._is_sealed(table)}
        read, written = {_COHORT, *proofs, *tables}, {"summary.json", *merged}
        settings["private"] = None
        if is_private(study):
            views = sorted(view["name"] for view in self.views())
            settings["private"] = {"views": views, "models": study["publish"]["models"]}
            read, written = read | histories, written | {TOTALS, MARGINS}
            reported |= {"summary.public.json", TOTALS}
        yield Step(JobId("summarize"), settings, read, written)
        reported |= self._pictured()
        yield Step(JobId("report"), {"estimates": self.analysis.estimates}, reported, {"report.html"})

    def _locked(self, step: Step) -> Step:
        plan = (self.analysis.confirmation or {})["plan"]
        return step._replace(settings=step.settings | {"plan": plan}, inputs=step.inputs | {LOCK})

    def _pictured(self) -> set[str]:
        """What the kind's own pictures are drawn from."""
        report = self.receipts.get(JobId("report").receipt)
        names = {picture["table"] for picture in report.settings.get("pictures", ())} if report else set()
        tables = {
            job_id.file(f"{table['name']}.parquet")
            for table in self.analysis.tables
            for subject in (self.analysis.subjects(table) if table["name"] in names else ())
            for job_id, _ in self.analysis.evaluations(table, *subject)
            if job_id.seed in (None, self.study["seeds"][0])
        }
        return tables | {_DATASET} if names else set()

    def _view_steps(self, view: Json) -> Iterator[Step]:
        mask, told = (
            JobId("mask", view["name"]),
            {"reserve": None, "part": None, "inner": None} | view["settings"],
        )
        training = mask.file("training.h5")
        step = Step(mask, told, {_DATASET, _FOLDS}, set())
        yield self._locked(step) if view["role"] == "reserved" else step
        if view["proved"]:
            yield Step(mask.at("prove"), told, {_DATASET, _FOLDS, training}, {"proof.json"})
        for inner, settings in self.inner_views(view):
            yield Step(inner, settings, {training, _FOLDS}, set())
            yield Step(
                inner.at("prove"), settings, {training, _FOLDS, inner.file("training.h5")}, {"proof.json"}
            )
        for arm in self.study["arms"]:
            for seed in self.study["seeds"]:
                fit = JobId("train", view["name"], arm, seed)
                inner_steps = list(self._inner_steps(fit, view, training))
                needs = {each.job_id.file(OUT_OF_FOLD) for each in inner_steps}
                yield from inner_steps
                if (view["name"], seed) == (self.analysis.views[0]["name"], self.study["seeds"][0]):
                    yield from self._gate_steps(fit, told, {training, *needs})
                yield from self._fit_steps(fit, told, {training, *needs})

    def inner_views(self, view: Json) -> Iterator[tuple[JobId, Json]]:
        """The mask of each view within this one, and its settings."""
        count = self.study.get("cross_fit", {}).get("folds", 0)
        for fold in range(count):
            yield JobId("mask", view["name"], inner=fold), view["settings"] | {"inner": [fold, count]}

    def is_cross_fitted(self, arm: str | None) -> bool:
        return arm in self.study.get("cross_fit", {}).get("arms", ())

    def _inner_steps(self, outer: JobId, view: Json, training: str) -> Iterator[Step]:
        options = self.options(outer.arm, view["settings"])
        options |= _ASIDE
        for mask, settings in self.inner_views(view) if self.is_cross_fitted(outer.arm) else ():
            fit = replace(outer, inner=mask.inner)
            yield Step(
                fit, {"options": options, "seed": fit.seed}, {mask.file("training.h5")}, {"history.json"}
            )
            yield Step(fit.at("snapshot"), {}, {fit.file("state.safetensors")}, {"model.safetensors"})
            yield Step(fit.at("predict"), settings, {fit.file("model.safetensors"), training, _FOLDS}, set())

    def _gate_steps(self, fit: JobId, view: Json, data: set[str]) -> Iterator[Step]:
        for gate in self.study.get("gates", ()):
            settings = {"gate": gate, "options": self.options(fit.arm, view) | gate["options"] | _ASIDE}
            yield Step(replace(fit, stage="gate", gate=gate["name"]), settings, data, {"gate.json"})

    def _answer_steps(self) -> Iterator[Step]:
        if not (who := self.analysis.answers):
            return
        if who["final"] != [view["name"] for view in self._entries("final")]:
            raise IntegrityError(JobId("summarize").receipt, "and the study disagree about a final fit.")
        for name in (view["name"] for view in self.views() if view["role"] != "reserved"):
            fits = [
                JobId("answer", name, arm, seed) for arm in self.study["arms"] for seed in self.study["seeds"]
            ]
            baselines = [
                JobId("answer", name, baseline=each) for each in who["baselines"] if name not in who["final"]
            ]
            for each in (*fits, *baselines):
                model = {each.file("model.safetensors")} if each.arm else set()
                inputs = {JobId("mask", name).file("training.h5"), *model}
                yield Step(each, self._evaluation_settings(each), inputs, {ANSWERS})

    def _fit_steps(self, last: JobId, view: Json, data: set[str]) -> Iterator[Step]:
        options = self.options(last.arm, view)
        common = {"seed": last.seed, "validation": self.study["split"].get("validation")}
        told, start = self._warm_start(last, view, options.get("warm_start"))
        extend = options.get("extend", [])
        for count in range(len(extend) + 1):
            train, own = last, options
            if count < len(extend):
                train, own = replace(last, extensions=count), options | {"extend": extend[:count]}
            yield Step(train, {"options": own, **common, **told}, data | start, {"history.json"})
            told, start = {}, {train.file("state.safetensors")}
        yield Step(last.at("snapshot"), {}, start, {"model.safetensors"})

    def _warm_start(self, fit: JobId, view: Json, declared: Json | None) -> tuple[Json, set[str]]:
        if declared is None:
            return {}, set()
        taken = ["model.safetensors", *(["history.json"] if self.version >= 4 else [])]
        if "bundle" not in declared:
            return {}, set(map(replace(fit, arm=declared["arm"]).file, taken))
        name = fit.view if declared["fold"] is None else view_name(declared["fold"], view["part"])
        donor = JobId("train", name, declared["arm"], declared["seed"])
        return {"fold": view["fold"], "part": view["part"]}, {
            _FOLDS,
            *(f"{DONORS}{declared['bundle']}/{name}" for name in (*map(donor.file, taken), _FOLDS)),
        }

    def _evaluation_steps(self, analysis: Analysis) -> Iterator[tuple[Step, set[str]]]:
        """Each with the table that it adds to the analysis. An evaluation with two tables comes twice."""
        traced = sorted(arm for arm, options in self.study["arms"].items() if options.get("snapshot_every"))
        for table in analysis.tables:
            if table.get("arms") != (traced if table["stage"] == "trace" else None):
                raise IntegrityError(
                    JobId("summarize").receipt, f'and the study disagree about who has "{table["name"]}".'
                )
            file = f"{table['name']}.parquet"
            for group, name in analysis.subjects(table):
                for job_id, view in analysis.evaluations(table, group, name):
                    subject = (
                        job_id.file("state.safetensors" if job_id.stage == "trace" else "model.safetensors")
                        if job_id.arm
                        else JobId("mask", job_id.view).file("training.h5")
                    )
                    settings = {"fold": view["fold"], "part": view.get("part")} | self._evaluation_settings(
                        job_id
                    )
                    sealed = {file} if self._is_sealed(table) else set()
                    yield (
                        Step(job_id, settings, {_DATASET, _COHORT, subject}, sealed),
                        {job_id.file(file)},
                    )

    def _evaluation_settings(self, job_id: JobId) -> Json:
        """The study's values for those of its settings that this evaluation was given."""
        given = self.receipts[job_id.receipt].settings if job_id.receipt in self.receipts else {}
        stated = {"task": next(iter(self.study["arms"].values())), "evaluate": self.study["evaluate"]}
        return {scope: {key: stated[scope].get(key) for key in given.get(scope, ())} for scope in stated}

    def _is_sealed(self, table: Json) -> bool:
        return bool(not table["private"] or self.study["publish"]["predictions"])
