"""A job from its stage's declaration: the files that it reads and writes, its code and its resources."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import Struct, structs

from foldseal.format.code import Code
from foldseal.format.documents import as_json
from foldseal.format.job_id import JobId
from foldseal.format.job_settings import Asking, Fitting, Seeding
from foldseal.format.options import CommonOptions, Declarations, common_options, declarations
from foldseal.format.receipts import USER_CODE, input_name
from foldseal.planning.catalogue import DATASET, SELECTION, STAGES, VIEW, Stage, name_of
from foldseal.planning.jobs import Backing, Gathered, Job, Output
from foldseal.planning.plan import Fit, View
from foldseal.provenance.code import CodeIndex
from foldseal.study.resources import Resources
from foldseal.study.study import Study
from foldseal.study.trust import references

SCHEDULER = "scheduler"
"""The role of what `rate_schedule` names, which may be a part of torch."""


class JobBuilder:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._index = CodeIndex(study.path.parent)
        self._codes: dict[tuple[tuple[str, str], ...], Code] = {}

    def job(
        self,
        job_id: JobId,
        *told: Struct,
        owner: Fit | View | None = None,
        inputs: Mapping[str, str] | None = None,
        gathered: Sequence[Gathered] = (),
        outputs: Iterable[Output] = (),
        calls: Mapping[str, str] | None = None,
        after: tuple[str, ...] = (),
    ) -> Job:
        """Make a job of the stage that `job_id` names.

        Args:
            told: Its settings.
            owner: The fit or the view that it belongs to.
            inputs: By role, what it reads beside or in place of what the stage declares.
            gathered: What it reads of the other jobs' outputs.
            outputs: What it writes beside what the stage declares.
            calls: By role, the `module:function` references that the stage calls.
            after: The receipts that it waits for.
        """
        stage = STAGES[job_id.stage]
        code = self.code(stage, calls or {})
        fit = owner if isinstance(owner, Fit) else None
        view = owner.view if isinstance(owner, Fit) else owner
        fitting = next((settings for settings in told if isinstance(settings, Fitting)), None)
        training = common_options(fitting.options) if fitting else None
        asking = next((settings for settings in told if isinstance(settings, Asking)), Asking())
        on_cuda = "cuda" in (asking.device, training and training.device)
        code = code.with_any_build("torch") if on_cuda else code
        options = fitting.options if fitting else self.options_of(fit) if fit else None
        declared = self._declarations(code, options)
        seeding = [Seeding(job_id.stream)] if stage.seeded else []
        read = {
            **{output.role: name_of(output, job_id) for output in stage.reads},
            **{name: name for name in (output.name for output in gathered)},
            **{name: name for name in map(input_name, declared.inputs)},
            **(inputs or {}),
        }
        return Job(
            job_id,
            {name: value for part in (*told, *seeding, declared) for name, value in as_json(part).items()},
            code,
            inputs=read,
            outputs=(*outputs, *stage.writes),
            resources=self._resources(fit, training, on_cuda=on_cuda),
            gathered=tuple(gathered),
            part=view.part if view else None,
            threads=training.threads if training else 1,
            resumable=stage.resumable,
            after=after,
            backing=_backing(read, job_id),
        )

    def code(self, stage: Stage, calls: Mapping[str, str]) -> Code:
        calls = {"stage": f"foldseal.stages.{stage.function}", **calls}
        if (known := tuple(calls.items())) not in self._codes:
            self._codes[known] = self._index.identify(calls, stage.assets, self._of_libraries(calls))
        return self._codes[known]

    def options_of(self, fit: Fit) -> dict[str, object]:
        return self._study.settings.options_of(fit.arm, fit.view.held, fit.view.part)

    def played(self, view: View) -> dict[str, str]:
        """The calls of the source's own code that the fits and the evaluations of a view make."""
        own = references(self._study.kind.plays, self._study.settings.sources[view.part])
        return {f"source.{name}": call for name, call in own.items()}

    def user_code(self) -> dict[str, Path]:
        """Every module outside foldseal that counts by content in the key of some job made so far."""
        paths: dict[str, Path] = {}
        for code in self._codes.values():
            modules = self._index.closure(code.calls.values(), self._of_libraries(code.calls)).files
            paths |= {USER_CODE + name: modules[name].path for name in code.own_files}
        return dict(sorted(paths.items()))

    def _of_libraries(self, calls: Mapping[str, str]) -> set[str]:
        keys = self._study.kind.libraries
        return {call for role, call in calls.items() if role == SCHEDULER or role.partition(".")[2] in keys}

    def _declarations(self, code: Code, options: Mapping[str, object] | None) -> Declarations:
        """An arm's jobs get its environment, and its inputs if they run the user's code.

        Other jobs that run the user's code get what all the arms have in common.
        """
        if not (code.calls_own_code or (options and len(code.calls) > 1)):
            return Declarations()
        sharers = [declarations(own) for own in ([options] if options else self._study.arms.values())]
        inputs = set.intersection(*(set(sharer.inputs) for sharer in sharers))
        variables = set.intersection(*(set(sharer.environment.items()) for sharer in sharers))
        return Declarations(sorted(inputs) if code.calls_own_code else [], dict(sorted(variables)))

    def _resources(self, fit: Fit | None, training: CommonOptions | None, *, on_cuda: bool) -> Resources:
        """Only a job that trains can use several cores or several GPUs."""
        study = self._study
        resources = study.resources_of(fit.arm, fit.view.held, fit.view.part) if fit else study.resources
        if training is None:
            return structs.replace(resources, cores=1, gpus=int(on_cuda and resources.gpus != 0))
        gpus = int(on_cuda) if resources.gpus is None else resources.gpus
        return structs.replace(resources, cores=max(resources.cores, training.threads), gpus=gpus)


def _backing(inputs: Mapping[str, str], job_id: JobId) -> Backing | None:
    """Of the view whose data the job is given: its own, or for some jobs of an inner view, the outer one."""
    data = inputs.get(DATASET.role), inputs.get(VIEW.role)
    for owner in (replace(job_id, inner=None), job_id) if job_id.view else ():
        if (view := name_of(VIEW, owner)) in data:
            return Backing(view, name_of(SELECTION, owner), name_of(DATASET))
    return None
