"""Whether the receipts and the files are those of the sealed study. It does no I/O."""

from collections.abc import Collection, Mapping

import msgspec

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.format import layout, schemas
from foldseal.format.concealment import concealed
from foldseal.format.evaluations import Weights
from foldseal.format.locking import CONFIRMATORY, Lock, frozen_plan
from foldseal.format.options import Declarations, declarations
from foldseal.format.receipts import (
    INPUTS,
    SOURCE,
    USER_CODE,
    WHOLE_SOURCE,
    Receipt,
    input_name,
    source_digest,
    tree_digest,
)
from foldseal.statistics.analysis import Answering, Confirmation, Privacy
from foldseal.statistics.reducers import REDUCERS
from foldseal.verify.steps import ADMIT, COHORT, LOCKED, SPLIT, SUMMARIZE, Flow, Step

_OF_A_FIT = (layout.GATE, layout.HISTORY, layout.MODEL)
_HARMLESS = (
    *(*_OF_A_FIT, *layout.TWINS, layout.PROOF, layout.TUNING, layout.CHOICE),
    *(layout.ANSWERS, layout.TOTALS, layout.MARGINS),
)
"""All that a private bundle may hold of any job's outputs."""
_ALSO_AMONG_ITEMS = (*layout.TWINS, layout.ANSWERS)


def check_protocol(flow: Flow, files: Mapping[str, str], withheld_fits: Collection[str]) -> set[str]:
    """Raise `IntegrityError` unless the bundle has every job of its study, rightly wired, and nothing else.

    Args:
        files: The digest of each file in the payload.
        withheld_fits: The folders of the fits that a private bundle leaves out.

    Returns:
        The files that must be among its items.
    """
    if flow.study.split.fold_count > len(flow.receipts):
        raise IntegrityError(layout.STUDY, "has more folds than the bundle has receipts.")
    _check_analysis(flow)
    names = ["attempt", "receipt", "study", "summary", *(["lock"] if flow.version > 1 else [])]
    expected = {layout.STUDY, layout.CRATE, *map(schemas.file_name, names)}
    expected |= {layout.LOCK} if flow.analysis.confirmation else set()
    items = set()
    for step in flow.steps():
        _check_step(flow, step)
        expected.add(step.job_id.receipt)
        for file in step.sealed:
            is_withheld = file not in _HARMLESS or (file in _OF_A_FIT and step.job_id.folder in withheld_fits)
            holds_items = file == layout.MODEL and step.job_id.arm in flow.study.publish.withheld
            if not (holds_items or (flow.study.is_private and is_withheld)):
                expected.add(step.job_id.file(file))
            if holds_items or (flow.study.is_private and (is_withheld or file in _ALSO_AMONG_ITEMS)):
                items.add(step.job_id.file(file))
    if flow.study.publish.data and not flow.study.is_private:
        expected |= _published_source(flow, files)
    for name, receipt in flow.receipts.items():
        for module, digest in receipt.code.own_files.items():
            expected.add(USER_CODE + module)
            if files.get(USER_CODE + module, digest) != digest:
                raise IntegrityError(USER_CODE + module, f"is not the code that {name} ran.")
    if missing := expected.difference(files):
        raise IntegrityError(min(missing), "is missing, though the study calls for it.")
    if extra := files.keys() - expected:
        raise IntegrityError(min(extra), "is an extra file, which the study does not call for.")
    return items


def check_lock(flow: Flow, lock: Lock, confirmation: Confirmation) -> None:
    """Any result may be called exploratory. A confirmatory one must be of the plan that was locked."""
    receipts = flow.receipts.values()
    plan = frozen_plan(
        flow.study if flow.version < 4 else flow.study.concealed(),
        source_digest(flow.receipts[ADMIT.receipt].read_digests),
        (receipt.code for receipt in receipts if receipt.job_id.stage in LOCKED),
        {
            name: sha256
            for read in receipts
            for name, sha256 in read.inputs.values()
            if name.startswith(INPUTS)
        },
    )
    if confirmation.plan != digests.of_json(plan):
        raise IntegrityError(SUMMARIZE.receipt, "names another plan than the one that the receipts show.")
    cohort = dict(flow.receipts[SPLIT.receipt].outputs)[COHORT]
    if confirmation.status == CONFIRMATORY and (lock.plan, lock.cohort, lock.spent_by) != (plan, cohort, []):
        raise IntegrityError(
            layout.LOCK, "is not the first lock of this plan and cohort, so the result is not confirmatory."
        )


def _check_analysis(flow: Flow) -> None:
    study, analysis = flow.study, flow.analysis
    compare = study.compare
    final = flow.entries("final")
    privacy = Privacy(
        sorted(str(view.mask.view) for view in flow.views), bool(study.publish.models), bool(study.split.walk)
    )
    found_and_due: dict[str, tuple[object, object]] = {
        "study": (analysis.study, study.name),
        "views": (analysis.views, flow.entries("fold")),
        "arms": (analysis.arms, sorted(study.arms)),
        "seeds": (analysis.seeds, study.seeds),
        "criteria": (analysis.criteria, compare.criteria),
        "contrasts": (analysis.contrasts, compare.contrasts),
        "checks": ({check.name: check.limits for check in analysis.checks or ()}, compare.checks),
        "agreements": (analysis.agreements.pairs if analysis.agreements else [], compare.agreements),
        "diagnostic": (analysis.diagnostic, study.diagnostic),
        "intervals": (analysis.intervals, compare.intervals),
        "private": (analysis.private, privacy if study.is_private else None),
    }
    if analysis.confirmation:
        reserved = flow.entries("reserved") if study.parts else final[:1]
        found_and_due |= {"confirmation": (analysis.confirmation.scored, reserved or None)}
    if answering := analysis.answers:
        due = Answering(answering.baselines, [view.name for view in final])
        if "resample" in study.document:
            share, linked = study.split.trained_share, bool(compare.links)
            due = msgspec.structs.replace(due, resample=study.resample, share=share, linked=linked)
        found_and_due |= {"answers": (answering, due)}
    for table in analysis.tables:
        is_curve = table.evaluation.weights is Weights.PERIODIC
        found_and_due[table.file] = (table.arms, study.traced_arms if is_curve else None)
    if differing := [name for name, (found, due) in found_and_due.items() if found != due]:
        raise IntegrityError(SUMMARIZE.receipt, f'and the study disagree about "{differing[0]}".')

    # From format 4 on, no figure may use the arithmetic that leaves out the luck of training.
    reducers = [estimate.reducer for estimate in analysis.estimates]
    for name in reducers + ([analysis.agreements.reducer] if analysis.agreements else []):
        if (REDUCERS[name].interval == "percentile") != (flow.version < 4):
            raise IntegrityError(
                SUMMARIZE.receipt, f'names the reducer "{name}", which is of another format.'
            )


def _check_step(flow: Flow, step: Step) -> None:
    job_id, name = step.job_id, step.job_id.receipt
    if (receipt := flow.receipts.get(name)) is None:
        raise IntegrityError(name, "is missing, though the study calls for it.")
    settings = msgspec.to_builtins(step.settings)
    if flow.version >= 4:
        is_seeded = (job_id.arm or job_id.baseline) and job_id.stage not in ("choose", "snapshot")
        settings = concealed(settings) | ({"stream": job_id.stream} if is_seeded else {})
    if differing := [
        setting for setting, value in settings.items() if receipt.settings.get(setting) != value
    ]:
        raise IntegrityError(name, f'and the study disagree about "{differing[0]}".')
    due = step.inputs | _declared_inputs(flow, step, receipt)
    if others := sorted(due ^ {artifact.name for artifact in receipt.inputs.values()}):
        raise IntegrityError(name, f"{'does not read' if others[0] in due else 'reads'} {others[0]}.")
    twins = {layout.TWINS[file] for file in step.sealed & layout.TWINS.keys() if flow.study.is_private}
    recorded = {artifact.name for artifact in receipt.outputs}
    if lacking := sorted(file for file in step.sealed | twins if job_id.file(file) not in recorded):
        raise IntegrityError(name, f"does not record {lacking[0]}.")


def _declared_inputs(flow: Flow, step: Step, receipt: Receipt) -> set[str]:
    """A fit that runs the authors' code reads all that its options declare. Other jobs may read some."""
    if not flow.study.inputs:
        return set()
    read = set(receipt.settings_as(Declarations).inputs)
    if receipt.code.calls_own_code and isinstance(options := step.settings.get("options"), dict):
        read.update(declarations(options).inputs)
    return set(map(input_name, read.intersection(flow.study.inputs)))


def _published_source(flow: Flow, files: Mapping[str, str]) -> set[str]:
    if flow.source != {WHOLE_SOURCE}:
        return flow.source
    names = {
        f"{number}{name.removeprefix(root)}": name
        for number, root in enumerate(SOURCE + root for root in flow.study.roots)
        for name in files
        if f"{name}/".startswith(f"{root}/")
    }
    read = dict(flow.receipts[ADMIT.receipt].inputs.values())[WHOLE_SOURCE]
    if tree_digest({member: files[name] for member, name in names.items()}) != read:
        raise IntegrityError(SOURCE, f"does not hold the files that {ADMIT.receipt} read.")
    return set(names.values())
