"""The plan expanded into jobs: what each stage reads, writes, calls and is told."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from foldseal.files import Json, plain
from foldseal.provenance import schemas
from foldseal.provenance.code import CodeIndex
from foldseal.provenance.instance import Instance
from foldseal.provenance.layout import Results
from foldseal.provenance.receipts import DONORS, SOURCE, USER_CODE
from foldseal.report import TEMPLATE
from foldseal.running.jobs import Job, JobGraph
from foldseal.study import tracing
from foldseal.study.file import Study
from foldseal.study.kind import Evaluator, Table
from foldseal.study.plan import Baseline, Evaluation, Fit, View, make_plan

_DATASET, _FOLDS, _COHORT = "dataset/dataset.h5", "dataset/folds.parquet", "dataset/cohort.parquet"
_HELD = {"dataset": _DATASET, "cohort": _COHORT}

_WORKING_FILES = ("dataset.h5", "training.h5", "state.safetensors", "snapshots.safetensors")
"""They hold the data, or more than inference needs. A bundle has only their digests."""

_ASSETS = {"report": [TEMPLATE], "seal": [schemas.file_name(name) for name in schemas.NAMES]}


def wire(study: Study) -> JobGraph:
    wiring = _Wiring(study)
    jobs = list(wiring.jobs())
    outside = wiring.source | wiring.user_code()
    jobs.append(wiring.seal(jobs, outside))
    by_name = {job.instance.name: job for job in jobs}
    return JobGraph(Results.of(study.name), study.path.parent, by_name, outside | wiring.donors)


def rehearsal(study: Study, fit: Instance) -> Job:
    """The job that stands in for that fit in a smoke run. It needs the fit's view alone."""
    wiring = _Wiring(study)
    return wiring.rehearsal(next(each for each in wiring.plan.fits if each.at(fit.stage) == fit))


class _Wiring:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.kind = study.kind
        self.plan = make_plan(study)
        self.source = {SOURCE + study.source_file.name: study.source_file} if study.source_file else {}
        self.donors: dict[str, Path] = {}
        self._task = study.task
        self._traced = sorted(arm for arm, options in study.arms.items() if options["snapshot_every"])
        self._index = CodeIndex(study.path.parent)
        self._codes: dict[tuple[tuple[str, str], ...], Json] = {}

    def jobs(self) -> Iterator[Job]:
        yield from self._dataset()
        for view in self.plan.views:
            yield from self._view(view)
        for fit in self.plan.fits:
            yield from self._fit(fit)
        evaluations = list(map(self._evaluation, self.plan.evaluations))
        evaluations += [self._trace(fit) for fit in self.plan.fits if fit.arm in self._traced]
        yield from evaluations
        yield from self._conclusions(evaluations)

    def _dataset(self) -> Iterator[Job]:
        split = self.study.settings["split"]
        settings = {
            "source": self.study.source,
            "format": "".join(path.suffix.lower() for path in self.source.values()),
            "split": {name: value for name, value in split.items() if name != "seed"},
            "uses": self.study.uses,
        }
        source = dict(zip(["source"], self.source, strict=False))
        yield self._job(
            Instance("admit"), settings, source, ["dataset.h5", "admission.json"], read=self.kind.read
        )
        yield self._job(
            Instance("split"), {"split": split}, {"dataset": _DATASET}, ["folds.parquet", "cohort.parquet"]
        )

    def _view(self, view: View) -> Iterator[Job]:
        settings, inputs = {"fold": view.held}, {"dataset": _DATASET, "folds": _FOLDS}
        yield self._job(view.at("mask"), settings, inputs, ["training.h5"])
        yield self._job(view.at("prove"), settings, inputs | _training(view), ["proof.json"])

    def _fit(self, fit: Fit) -> Iterator[Job]:
        """One job, and one more for each extension. Each has the key of a fit that stopped there."""
        options, last = self.study.options_of(fit.arm, fit.view.held), fit.at("train")
        common, calls = self._learning(fit, options)
        told, start = self._warm_start(fit, options["warm_start"])
        for count in range(len(options["extend"]) + 1):
            train = replace(last, extensions=count) if count < len(options["extend"]) else last
            settings = {"options": options | {"extend": options["extend"][:count]}, **common, **told}
            inputs, outputs = _training(fit.view) | start, ["state.safetensors", "history.json"]
            warm = {"inherit": "foldseal.stages.inherit:inherit"} if "donor" in start else {}
            yield self._job(train, settings, inputs, outputs, fit, **calls, **warm)
            told, start = {}, {"earlier": train.file("state.safetensors")}
        yield self._job(fit.at("snapshot"), {}, {"state": start["earlier"]}, ["model.safetensors"], fit)

    def rehearsal(self, fit: Fit) -> Job:
        options = self.study.options_of(fit.arm, fit.view.held)
        settings, calls = self._learning(fit, options)
        calls["stage"] = "foldseal.stages.rehearse:rehearse"
        settings["options"] = options
        return self._job(fit.at("train"), settings, _training(fit.view), ["rehearsal.json"], fit, **calls)

    def _learning(self, fit: Fit, options: Json) -> tuple[Json, dict[str, str]]:
        """A fit's settings beside its options, and the functions that it calls."""
        hooks = {f"hook-{index}": hook["use"] for index, hook in enumerate(options["hooks"])}
        settings = {"seed": fit.seed, "validation": self.study.settings["split"].get("validation")}
        return settings, {"learner": self.kind.learner, **hooks}

    def _warm_start(self, fit: Fit, declared: Json | None) -> tuple[Json, dict[str, str]]:
        """The settings and the inputs that it adds to a fit."""
        if declared is None:
            return {}, {}
        if "bundle" not in declared:
            return {}, {"donor": replace(fit, arm=declared["arm"]).at("snapshot").file("model.safetensors")}
        fold = fit.view.held if declared["fold"] is None else declared["fold"]
        donor = Fit(View(fold), declared["arm"], declared["seed"]).at("snapshot")
        inputs = {"folds": _FOLDS}
        for role, name in (("donor", donor.file("model.safetensors")), ("donor_folds", _FOLDS)):
            inputs[role] = f"{DONORS}{declared['bundle']}/{name}"
            self.donors[inputs[role]] = self.study.donors.file(declared["bundle"], name)
        return {"fold": fit.view.held, "donor_fold": fold}, inputs

    def _evaluation(self, evaluation: Evaluation) -> Job:
        evaluator, subject = evaluation.evaluator, evaluation.subject
        instance = subject.at(evaluator.stage)
        if isinstance(subject, Fit):
            inputs, calls = {"model": instance.file("model.safetensors")}, {"load": self.kind.load}
        else:
            inputs, calls = _training(subject.view), {"baseline": self.kind.baselines[subject.name]}
        settings = self._examination(subject.view, evaluator, evaluator.tables)
        outputs = [f"{table.name}.parquet" for table in evaluator.tables]
        return self._job(
            instance, settings, inputs | _HELD, outputs, subject, evaluate=evaluator.function, **calls
        )

    def _trace(self, fit: Fit) -> Job:
        evaluator, table = tracing.traced(self.kind)
        settings = self._examination(fit.view, evaluator, [table])
        inputs = {"state": fit.at("train").file("state.safetensors")} | _HELD
        outputs, calls = ["trace.parquet", "snapshots.safetensors"], {"evaluate": evaluator.function}
        return self._job(fit.at("trace"), settings, inputs, outputs, fit, load=self.kind.load, **calls)

    def _examination(self, view: View, evaluator: Evaluator, tables: Iterable[Table]) -> Json:
        return {
            "fold": view.held,
            "task": self._task,
            "evaluate": {name: self.study.settings["evaluate"][name] for name in evaluator.settings},
            "tables": {table.name: list(table.keys) for table in tables},
        }

    def _conclusions(self, evaluations: list[Job]) -> Iterator[Job]:
        study, kind, views = self.study.settings, self.kind, self.plan.views
        tables = [
            asdict(table) | {"stage": evaluator.stage, "baselines": evaluator.baselines}
            for evaluator in kind.evaluators
            for table in evaluator.tables
        ]
        estimates, charts = list(kind.estimates), list(kind.charts)
        if self._traced:
            tables.append(
                asdict(tracing.table(kind)) | {"stage": "trace", "baselines": False, "arms": self._traced}
            )
            estimates += tracing.estimates(kind)
            charts += tracing.charts(kind)
        declared = {"seeds": study["seeds"], "estimates": list(map(asdict, estimates))}
        analysis = declared | {
            "study": study["name"],
            "views": [{"name": view.name, "fold": view.held} for view in views],
            "arms": sorted(study["arms"]),
            "baselines": list(kind.baselines),
            "tables": tables,
            "criteria": study["compare"]["criteria"],
            "intervals": {name: value for name, value in study["compare"].items() if name != "criteria"},
        }
        proofs = [view.at("prove").file("proof.json") for view in views]
        scores = [
            job.instance.file(name)
            for job in evaluations
            for name in job.outputs
            if name not in _WORKING_FILES
        ]
        inputs = _named([_COHORT, *proofs, *scores])
        outputs = ["summary.json", *(f"{table['name']}.parquet" for table in tables)]
        yield self._job(Instance("summarize"), plain(analysis), inputs, outputs, kind=self.study.declaration)

        page = declared | {"kind": study["kind"], "views": [view.name for view in views]}
        starts = {
            arm: options["warm_start"] for arm, options in study["arms"].items() if options["warm_start"]
        }
        page |= {"charts": list(map(asdict, charts)), "overrides": study["overrides"], "warm_starts": starts}
        histories = [fit.at("train").file("history.json") for fit in self.plan.fits]
        inputs = _named(["summary.json", "dataset/admission.json", *proofs, *histories])
        yield self._job(Instance("report"), plain(page), inputs, ["report.html"])

    def user_code(self) -> dict[str, Path]:
        """Every module outside foldseal that counts by content in some key."""
        closures = [self._index.closure(call for _, call in calls) for calls in self._codes]
        files = {name: module for closure in closures for name, module in closure.files.items()}
        return {
            USER_CODE + name: files[name].path for name in sorted(files) if not name.startswith("foldseal/")
        }

    def seal(self, jobs: list[Job], outside: Iterable[str]) -> Job:
        publish = self.study.settings["publish"]
        withheld = set(_WORKING_FILES)
        if not publish["predictions"]:
            tables = (table for evaluator in self.kind.evaluators for table in evaluator.tables)
            withheld |= {f"{table.name}.parquet" for table in tables if table.private}
        names = [name for job in jobs for name in job.products if name.rpartition("/")[2] not in withheld]
        names += [name for name in outside if publish["data"] or name not in self.source]
        return self._job(Instance("seal"), {"study": self.study.settings}, _named(names), ["bundle.sha256"])

    def _job(
        self,
        instance: Instance,
        settings: Json,
        inputs: Mapping[str, str],
        outputs: list[str],
        subject: Fit | Baseline | None = None,
        **calls: str,
    ) -> Job:
        function = "evaluate" if instance.stage in ("score", "reach", "rollout") else instance.stage
        calls.setdefault("stage", f"foldseal.stages.{function}:{function}")
        if (known := tuple(calls.items())) not in self._codes:
            self._codes[known] = self._index.identify(calls, _ASSETS.get(instance.stage, ()))
        threads = settings.get("options", {}).get("threads", 1)
        resources = self._resources(subject, settings.get("options"))
        return Job(instance, settings, self._codes[known], inputs, tuple(outputs), threads, resources)

    def _resources(self, subject: Fit | Baseline | None, options: Json | None) -> Json:
        """Only a job that trains, and so has `options`, can use several cores or a GPU."""
        own = isinstance(subject, Fit) and self.study.resources_of(subject.arm, subject.view.held)
        resources = own or self.study.resources
        if options is None:
            return resources | {"cores": 1, "gpus": 0}
        gpus = int(options["device"] == "cuda") if resources["gpus"] is None else resources["gpus"]
        return resources | {"cores": max(resources["cores"], options["threads"]), "gpus": gpus}


def _training(view: View) -> dict[str, str]:
    return {"view": view.at("mask").file("training.h5")}


def _named(names: Iterable[str]) -> dict[str, str]:
    """For a stage that gathers, an input's name is its role."""
    return {name: name for name in names}
