"""The jobs of one fit or baseline: training it, and evaluating it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from foldseal.files import Json
from foldseal.format.job_id import JobId, view_name
from foldseal.format.receipts import ANSWERS, DONORS, OUT_OF_FOLD
from foldseal.planning.declaration import headline
from foldseal.planning.job_builder import JobBuilder
from foldseal.planning.jobs import Job
from foldseal.planning.plan import INNER_OPTIONS, Baseline, Evaluation, Fit, View
from foldseal.study.file import Study
from foldseal.study.kind import Answers, CrossFit, Evaluator, Table
from foldseal.study.trust import references

DATASET, FOLDS, COHORT = "dataset/dataset.h5", "dataset/folds.parquet", "dataset/cohort.parquet"
_HELD = {"dataset": DATASET, "cohort": COHORT}


def training_view(view: View) -> dict[str, str]:
    return {"view": view.at("mask").file("training.h5")}


def _data(fit: Fit) -> dict[str, str]:
    needs = {f"needs-{index}": inner.at("predict").file(OUT_OF_FOLD) for index, inner in enumerate(fit.needs)}
    return training_view(fit.view) | needs


def _donated(donor: JobId) -> list[tuple[str, JobId, str]]:
    """The role, the writer and the name of what a warm start takes from the fit `donor`."""
    return [("donor", donor.at("snapshot"), "model.safetensors"), ("donor_history", donor, "history.json")]


class FitJobs:
    def __init__(self, study: Study, factory: JobBuilder) -> None:
        self._study, self._kind, self._factory = study, study.kind, factory
        self._task = study.task
        self.donors: dict[str, Path] = {}
        """The files of other bundles that the jobs made so far read."""

    def crossing(self, fit: Fit) -> Iterator[Job]:
        for inner in fit.needs:
            yield from self.training(inner)
            yield self._prediction(inner)

    def gates(self, fit: Fit) -> Iterator[Job]:
        """On this fit's view, each after the one before."""
        after: tuple[str, ...] = ()
        for gate in self._study.settings.get("gates", ()):
            settings, calls = self._learning(
                fit, options := self._options(fit) | gate["options"] | INNER_OPTIONS
            )
            settings |= {"options": options, "gate": gate}
            job = self._factory.job(
                replace(fit.at("gate"), gate=gate["name"]),
                settings,
                _data(fit),
                ["gate.json", "gate.public.json"],
                calls,
                fit,
            )
            yield replace(job, after=after)
            after = (job.job_id.receipt,)

    def training(self, fit: Fit, after: tuple[str, ...] = ()) -> Iterator[Job]:
        """One job, and one more for each extension. Each has the key of a fit that stopped there."""
        options, last = self._options(fit), fit.at("train")
        common, calls = self._learning(fit, options)
        told, start = self._warm_start(fit, options["warm_start"])
        for count in range(len(options["extend"]) + 1):
            train = replace(last, extensions=count) if count < len(options["extend"]) else last
            settings = {"options": options | {"extend": options["extend"][:count]}, **common, **told}
            inputs, outputs = _data(fit) | start, ["state.safetensors", "history.json", "history.public.json"]
            warm = {"inherit": "foldseal.stages.inherit:inherit"} if "donor" in start else {}
            yield replace(self._factory.job(train, settings, inputs, outputs, calls | warm, fit), after=after)
            told, start = {}, {"earlier": train.file("state.safetensors")}
        yield self._factory.job(
            fit.at("snapshot"), {}, {"state": start["earlier"]}, ["model.safetensors"], fit=fit
        )

    def rehearsal(self, fit: Fit) -> Job:
        """What stands in for the fit in a smoke run. It needs no donor."""
        settings, calls = self._learning(fit, options := self._options(fit))
        calls["stage"] = "foldseal.stages.rehearse:rehearse"
        settings["options"] = options
        return self._factory.job(fit.at("train"), settings, _data(fit), ["rehearsal.json"], calls, fit)

    def evaluation(self, evaluation: Evaluation) -> Job:
        evaluator, subject = evaluation.evaluator, evaluation.subject
        job_id, fit = subject.at(evaluator.stage), subject if isinstance(subject, Fit) else None
        tables = evaluator.tables if fit else evaluator.baseline_tables
        settings, calls = self._examination(subject.view, evaluator, tables)
        inputs, making = self._subject(subject)
        outputs = [f"{table.name}.parquet" for table in tables]
        return self._factory.job(job_id, settings, inputs | _HELD, outputs, calls | making, fit)

    def answer(self, subject: Fit | Baseline, declared: Answers) -> Job:
        (settings, own), (inputs, making) = self._told(declared.settings), self._subject(subject)
        calls, fit = (
            {"answer": declared.function} | own | making,
            subject if isinstance(subject, Fit) else None,
        )
        inputs |= training_view(subject.view)
        return self._factory.job(subject.at("answer"), settings, inputs, [ANSWERS], calls, fit)

    def trace(self, fit: Fit) -> Job:
        state = {"state": fit.at("train").file("state.safetensors")}
        return self._headline_again(fit, "trace", state, ["trace.parquet", "snapshots.safetensors"])

    def recall(self, fit: Fit) -> Job:
        return self._headline_again(fit, "recall", self._subject(fit)[0], ["recall.parquet"])

    def validation(self, fit: Fit) -> Job:
        return self._headline_again(fit, "validate", self._subject(fit)[0], ["fit.validation.parquet"])

    def _headline_again(self, fit: Fit, stage: str, inputs: dict[str, str], outputs: list[str]) -> Job:
        evaluator, table = headline(self._kind)
        settings, calls = self._examination(fit.view, evaluator, [table])
        return self._factory.job(
            fit.at(stage), settings, inputs | _HELD, outputs, calls | self._loading(fit), fit
        )

    def _prediction(self, inner: Fit) -> Job:
        inputs, calls = self._subject(inner)
        inputs |= training_view(inner.view.outer) | {"folds": FOLDS}
        calls["predict"] = self._cross_fit.predict
        return self._factory.job(
            inner.at("predict"), inner.view.settings, inputs, [OUT_OF_FOLD], calls, inner
        )

    @property
    def _cross_fit(self) -> CrossFit:
        assert self._kind.cross_fit, "only then has a plan inner fits"
        return self._kind.cross_fit

    def _subject(self, subject: Fit | Baseline) -> tuple[dict[str, str], dict[str, str]]:
        """The inputs and the calls that make its predictor."""
        if isinstance(subject, Fit):
            return {"model": subject.at("snapshot").file("model.safetensors")}, self._loading(subject)
        return training_view(subject.view), {"baseline": self._kind.baselines[subject.name]}

    def _options(self, fit: Fit) -> Json:
        return self._study.options_of(fit.arm, fit.view.held, fit.view.part) | (
            INNER_OPTIONS if fit.view.inner else {}
        )

    def _learning(self, fit: Fit, options: Json) -> tuple[Json, dict[str, str]]:
        """A fit's settings beside its options, and the functions that it calls."""
        hooks = {f"hook-{index}": hook["use"] for index, hook in enumerate(options["hooks"])}
        own = {f"options.{name}": each for name, each in references(self._kind.code, options).items()}
        settings = {"seed": fit.seed, "validation": self._study.settings["split"].get("validation")}
        learner = self._cross_fit.learner if fit.view.inner else self._kind.learner
        needs = {"needs": "foldseal.stages.needs:join"} if fit.needs else {}
        return settings, {"learner": learner, **needs, **hooks, **own}

    def _loading(self, fit: Fit) -> dict[str, str]:
        own = references(self._kind.loads, self._options(fit))
        return {"load": self._kind.load} | {f"load.{name}": each for name, each in own.items()}

    def _examination(
        self, view: View, evaluator: Evaluator, tables: Iterable[Table]
    ) -> tuple[Json, dict[str, str]]:
        settings, own = self._told(evaluator.settings)
        settings["tables"] = {table.name: list(table.keys) for table in tables}
        settings |= {"whole": True} if evaluator.whole else {}
        return view.settings | settings, {"evaluate": evaluator.function, **own}

    def _told(self, keys: Iterable[str]) -> tuple[Json, dict[str, str]]:
        """The task and these `keys` of `evaluate`, with the user's functions that they name."""
        evaluate = {name: self._study.settings["evaluate"][name] for name in keys}
        own = {f"evaluate.{name}": each for name, each in references(self._kind.code, evaluate).items()}
        return {"task": self._task, "evaluate": evaluate}, own

    def _warm_start(self, fit: Fit, declared: Json | None) -> tuple[Json, dict[str, str]]:
        """The settings and the inputs that it adds to a fit."""
        if declared is None:
            return {}, {}
        if "bundle" not in declared:
            return {}, {
                role: writer.file(file)
                for role, writer, file in _donated(replace(fit, arm=declared["arm"]).at("train"))
            }
        bundle, donors = declared["bundle"], self._study.donors
        fold = fit.view.held if declared["fold"] is None and not fit.view.final else declared["fold"]
        view, held = view_name(fold, fit.view.part), [] if fold is None else [fold]
        donor = replace(fit.at("train"), view=view, arm=declared["arm"], seed=declared["seed"])
        inputs = {"folds": FOLDS}
        for role, writer, file in (*_donated(donor), ("donor_folds", JobId("split"), "folds.parquet")):
            inputs[role] = f"{DONORS}{bundle}/{writer.file(file)}"
            self.donors[inputs[role]] = donors.output(bundle, writer, file)
        return fit.view.settings | {"donor_held": [*held, donors.reserve_fold(bundle)]}, inputs
