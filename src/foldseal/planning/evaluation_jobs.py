"""The jobs that put a fit or a baseline to the test."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from foldseal.format.job_settings import DEVICE, Asking, Examining, Halving
from foldseal.planning.catalogue import ANSWER, MODEL, STAGES, VIEW, Stage, name_of
from foldseal.planning.declaration import Declaration, headline
from foldseal.planning.job_builder import JobBuilder
from foldseal.planning.jobs import Job, Output
from foldseal.planning.plan import Baseline, Fit, View
from foldseal.statistics.analysis import EVALUATIONS
from foldseal.study.kind import Evaluator, Kind, Table
from foldseal.study.study import Study
from foldseal.study.trust import references


def loading(kind: Kind, options: Mapping[str, object]) -> dict[str, str]:
    """The calls that make a predictor of a fit with these options."""
    own = references(kind.loads, options)
    return {"load": kind.of_arm(options).load} | {f"load.{name}": call for name, call in own.items()}


class EvaluationJobs:
    def __init__(self, study: Study, declaration: Declaration, builder: JobBuilder) -> None:
        self._settings = study.settings
        self._kind = study.kind
        self._declaration = declaration
        self._builder = builder

    def held_out(self, views: Sequence[View], fits: Sequence[Fit]) -> Iterator[Job]:
        """Each of the kind's evaluators, on what these views hold out."""
        baselines = [Baseline(view, name) for name in self._kind.baselines for view in views]
        for evaluator in self._kind.evaluators:
            subjects: list[Fit | Baseline] = [*fits, *(own for own in baselines if evaluator.takes(own.name))]
            for subject in subjects:
                tables = evaluator.tables if isinstance(subject, Fit) else evaluator.baseline_tables
                outputs = [(table, self._declaration.outputs[table.name]) for table in tables]
                yield self._evaluation(STAGES[evaluator.stage], subject, evaluator, outputs)

    def reprises(self, fits: Sequence[Fit]) -> Iterator[Job]:
        for stage in STAGES.values():
            if stage.reprise and (arms := stage.arms_of(self._settings)):
                evaluator, table = headline(self._kind)
                output = self._declaration.outputs[stage.reprise.table]
                for fit in fits:
                    if fit.arm in arms:
                        yield self._evaluation(stage, fit, evaluator, [(table, output)])

    def answers(self, views: Sequence[View], fits: Sequence[Fit]) -> Iterator[Job]:
        """Of these fits, and of the baselines on these views."""
        if answers := self._kind.answers:
            subjects: list[Fit | Baseline] = list(fits)
            subjects += [Baseline(view, name) for name in answers.baselines for view in views]
            for subject in subjects:
                asking, calls = self.asking(subject, answers.settings)
                yield self._builder.job(
                    subject.at(ANSWER),
                    asking,
                    Halving(subject.at(ANSWER).refit),
                    owner=subject if isinstance(subject, Fit) else subject.view,
                    inputs=_predictor_inputs(subject, ANSWER),
                    calls=calls | {"answer": answers.function},
                )

    def _evaluation(
        self,
        stage: Stage,
        subject: Fit | Baseline,
        evaluator: Evaluator,
        tables: Sequence[tuple[Table, Output]],
    ) -> Job:
        asking, calls = self.asking(subject, evaluator.settings)
        keys = {table.name: table.keys for table, _ in tables}
        return self._builder.job(
            subject.at(stage),
            subject.view.holdout,
            asking,
            Examining(keys, evaluator.whole, *EVALUATIONS[stage.name]),
            owner=subject if isinstance(subject, Fit) else subject.view,
            inputs=_predictor_inputs(subject, stage),
            outputs=[output for _, output in tables],
            calls=calls | {"evaluate": evaluator.function},
        )

    def asking(self, subject: Fit | Baseline, keys: Iterable[str]) -> tuple[Asking, dict[str, str]]:
        """The task and these `keys` of `evaluate`, with the calls that they name and the subject needs."""
        kind = self._kind
        evaluate = {name: self._settings.evaluate[name] for name in keys}
        calls = {f"evaluate.{name}": call for name, call in references(kind.code, evaluate).items()}
        calls |= self._builder.played(subject.view)
        if isinstance(subject, Fit):
            calls |= loading(kind, self._builder.options_of(subject))
            evaluate |= {DEVICE: device} if (device := self._settings.evaluate.get(DEVICE)) else {}
        else:
            calls |= {"baseline": kind.baselines[subject.name]}
        return Asking(kind.task_of(self._settings.arms), evaluate), calls


def _predictor_inputs(subject: Fit | Baseline, stage: Stage) -> dict[str, str]:
    """A baseline is made from the training view. A stage for fits alone declares their weights itself."""
    output = MODEL if isinstance(subject, Fit) else VIEW
    return {output.role: name_of(output, subject.at(stage))} if output.role in stage.may_read else {}
