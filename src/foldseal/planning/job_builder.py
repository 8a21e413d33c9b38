"""What every job has beside its settings and files: the identity of its code, and its resources."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from foldseal.files import Json
from foldseal.format import schemas
from foldseal.format.declared import declared
from foldseal.format.job_id import JobId
from foldseal.format.receipts import USER_CODE, input_name
from foldseal.planning.jobs import Job
from foldseal.planning.plan import Fit
from foldseal.provenance.code import CodeIndex
from foldseal.report import TEMPLATE
from foldseal.study.file import Study

_ASSETS = {"report": [TEMPLATE], "seal": [schemas.file_name(name) for name in schemas.NAMES]}


class JobBuilder:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._index = CodeIndex(study.path.parent)
        self._codes: dict[tuple[tuple[str, str], ...], Json] = {}

    def job(
        self,
        job_id: JobId,
        settings: Json,
        inputs: Mapping[str, str],
        outputs: Sequence[str],
        calls: Mapping[str, str] | None = None,
        fit: Fit | None = None,
    ) -> Job:
        options = settings.get("options")
        if (job_id.arm or job_id.baseline) and job_id.stage != "snapshot":
            settings = settings | {"stream": job_id.stream}
        code, threads = self.code(job_id.stage, calls or {}), options["threads"] if options else 1
        job = Job(job_id, settings, code, inputs, tuple(outputs), threads, self._resources(fit, options))
        return self._with_declared(job, options or (self._options_of(fit) if fit else None))

    def code(self, stage: str, calls: Mapping[str, str]) -> Json:
        function = "evaluate" if stage in ("score", "reach", "rollout") else stage
        calls = {"stage": f"foldseal.stages.{function}:{function}", **calls}
        if (known := tuple(calls.items())) not in self._codes:
            self._codes[known] = self._index.identify(calls, _ASSETS.get(stage, ()))
        return self._codes[known]

    def user_code(self) -> dict[str, Path]:
        """Every module outside foldseal that counts by content in the key of some job made so far."""
        closures = [self._index.closure(call for _, call in calls) for calls in self._codes]
        files = {name: module for closure in closures for name, module in closure.files.items()}
        return {
            USER_CODE + name: files[name].path for name in sorted(files) if not name.startswith("foldseal/")
        }

    def _with_declared(self, job: Job, options: Json | None) -> Job:
        """An arm's jobs get its environment, and its inputs if they run the user's code.

        Other jobs that run the user's code get what all the arms have in common.
        """
        if not (job.runs_own_code or (options and len(job.code["calls"]) > 1)):
            return job
        sharers = [options] if options else list(self._study.arms.values())
        inputs = sorted(set.intersection(*(set(declared("inputs", each)) for each in sharers)))
        variables = set.intersection(*(set(declared("environment", each).items()) for each in sharers))
        inputs = inputs if job.runs_own_code else []
        told = {
            name: each
            for name, each in (("inputs", inputs), ("environment", dict(sorted(variables))))
            if each
        }
        names = {name: name for name in map(input_name, inputs)}
        return replace(job, settings=job.settings | told, inputs={**job.inputs, **names})

    def _options_of(self, fit: Fit) -> Json:
        return self._study.options_of(fit.arm, fit.view.held, fit.view.part)

    def _resources(self, fit: Fit | None, options: Json | None) -> Json:
        """Only a job that trains, and so has `options`, can use several cores or a GPU."""
        resources = (
            self._study.resources_of(fit.arm, fit.view.held, fit.view.part) if fit else self._study.resources
        )
        if options is None:
            return resources | {"cores": 1, "gpus": 0}
        gpus = int(options["device"] == "cuda") if resources["gpus"] is None else resources["gpus"]
        return resources | {"cores": max(resources["cores"], options["threads"]), "gpus": gpus}
