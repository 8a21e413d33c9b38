"""The jobs of one fit or baseline: training it, and evaluating it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from foldseal.files import Json
from foldseal.provenance.receipts import DONORS
from foldseal.running.factory import Factory
from foldseal.running.jobs import Job
from foldseal.study.derived import headline
from foldseal.study.file import Study
from foldseal.study.kind import Evaluator, Table
from foldseal.study.plan import FINAL, Evaluation, Fit, View
from foldseal.study.trust import references

DATASET, FOLDS, COHORT = "dataset/dataset.h5", "dataset/folds.parquet", "dataset/cohort.parquet"
_HELD = {"dataset": DATASET, "cohort": COHORT}


def training_view(view: View) -> dict[str, str]:
    return {"view": view.at("mask").file("training.h5")}


class FitJobs:
    def __init__(self, study: Study, factory: Factory) -> None:
        self._study, self._kind, self._factory = study, study.kind, factory
        self._task = study.task
        self.donors: dict[str, Path] = {}
        """The files of other bundles that the jobs made so far read."""

    def training(self, fit: Fit) -> Iterator[Job]:
        """One job, and one more for each extension. Each has the key of a fit that stopped there."""
        options, last = self._options(fit), fit.at("train")
        common, calls = self._learning(fit, options)
        told, start = self._warm_start(fit, options["warm_start"])
        for count in range(len(options["extend"]) + 1):
            train = replace(last, extensions=count) if count < len(options["extend"]) else last
            settings = {"options": options | {"extend": options["extend"][:count]}, **common, **told}
            inputs, outputs = training_view(fit.view) | start, ["state.safetensors", "history.json"]
            warm = {"inherit": "foldseal.stages.inherit:inherit"} if "donor" in start else {}
            yield self._factory.job(train, settings, inputs, outputs, calls | warm, fit)
            told, start = {}, {"earlier": train.file("state.safetensors")}
        yield self._factory.job(
            fit.at("snapshot"), {}, {"state": start["earlier"]}, ["model.safetensors"], fit=fit
        )

    def rehearsal(self, fit: Fit) -> Job:
        """What stands in for the fit in a smoke run. It needs the fit's view alone."""
        settings, calls = self._learning(fit, options := self._options(fit))
        calls["stage"] = "foldseal.stages.rehearse:rehearse"
        settings["options"] = options
        return self._factory.job(
            fit.at("train"), settings, training_view(fit.view), ["rehearsal.json"], calls, fit
        )

    def evaluation(self, evaluation: Evaluation) -> Job:
        evaluator, subject = evaluation.evaluator, evaluation.subject
        instance, fit = subject.at(evaluator.stage), subject if isinstance(subject, Fit) else None
        tables = evaluator.tables if fit else evaluator.baseline_tables
        settings, calls = self._examination(subject.view, evaluator, tables)
        if isinstance(subject, Fit):
            inputs, calls = {"model": instance.file("model.safetensors")}, calls | self._loading(subject)
        else:
            inputs, calls = (
                training_view(subject.view),
                calls | {"baseline": self._kind.baselines[subject.name]},
            )
        outputs = [f"{table.name}.parquet" for table in tables]
        return self._factory.job(instance, settings, inputs | _HELD, outputs, calls, fit)

    def trace(self, fit: Fit) -> Job:
        state = {"state": fit.at("train").file("state.safetensors")}
        return self._headline_again(fit, "trace", state, ["trace.parquet", "snapshots.safetensors"])

    def recall(self, fit: Fit) -> Job:
        model = {"model": fit.at("snapshot").file("model.safetensors")}
        return self._headline_again(fit, "recall", model, ["recall.parquet"])

    def _headline_again(self, fit: Fit, stage: str, inputs: dict[str, str], outputs: list[str]) -> Job:
        evaluator, table = headline(self._kind)
        settings, calls = self._examination(fit.view, evaluator, [table])
        return self._factory.job(
            fit.at(stage), settings, inputs | _HELD, outputs, calls | self._loading(fit), fit
        )

    def _options(self, fit: Fit) -> Json:
        return self._study.options_of(fit.arm, fit.view.held)

    def _learning(self, fit: Fit, options: Json) -> tuple[Json, dict[str, str]]:
        """A fit's settings beside its options, and the functions that it calls."""
        hooks = {f"hook-{index}": hook["use"] for index, hook in enumerate(options["hooks"])}
        own = {f"options.{name}": each for name, each in references(self._kind.code, options).items()}
        settings = {"seed": fit.seed, "validation": self._study.settings["split"].get("validation")}
        return settings, {"learner": self._kind.learner, **hooks, **own}

    def _loading(self, fit: Fit) -> dict[str, str]:
        own = references(self._kind.loads, self._options(fit))
        return {"load": self._kind.load} | {f"load.{name}": each for name, each in own.items()}

    def _examination(
        self, view: View, evaluator: Evaluator, tables: Iterable[Table]
    ) -> tuple[Json, dict[str, str]]:
        evaluate = {name: self._study.settings["evaluate"][name] for name in evaluator.settings}
        settings = view.settings | {"task": self._task, "evaluate": evaluate}
        settings["tables"] = {table.name: list(table.keys) for table in tables}
        own = {f"evaluate.{name}": each for name, each in references(self._kind.code, evaluate).items()}
        return settings, {"evaluate": evaluator.function, **own}

    def _warm_start(self, fit: Fit, declared: Json | None) -> tuple[Json, dict[str, str]]:
        """The settings and the inputs that it adds to a fit."""
        if declared is None:
            return {}, {}
        if "bundle" not in declared:
            return {}, {"donor": replace(fit, arm=declared["arm"]).at("snapshot").file("model.safetensors")}
        bundle, donors = declared["bundle"], self._study.donors
        if declared["fold"] is None and fit.view.final:
            view, held = FINAL, []
        else:
            held = [fit.view.held if declared["fold"] is None else declared["fold"]]
            view = f"fold-{held[0]}"
        model = replace(fit.at("snapshot"), view=view, arm=declared["arm"], seed=declared["seed"])
        inputs = {"folds": FOLDS}
        for role, name in (("donor", model.file("model.safetensors")), ("donor_folds", FOLDS)):
            inputs[role] = f"{DONORS}{bundle}/{name}"
            self.donors[inputs[role]] = donors.file(bundle, name)
        return fit.view.settings | {"donor_held": [*held, donors.reserve_fold(bundle)]}, inputs
