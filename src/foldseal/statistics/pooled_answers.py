"""The answers of an arm's fits, as one for each question."""

from collections.abc import Sequence

import numpy as np
from msgspec import UNSET, structs

from foldseal.errors import InputError
from foldseal.format.summary import PooledAnswer
from foldseal.statistics.answer_intervals import Doubt, answer_interval
from foldseal.statistics.answers import AnswerTable


def pool(
    folds: Sequence[Sequence[AnswerTable]], final: Sequence[AnswerTable] = (), doubt: Doubt | None = None
) -> dict[str, PooledAnswer]:
    """By question, the mean and range of the folds' answers. Each fold, and `final`, has a table a seed.

    With `doubt`, each has an interval too, or the reason that it has none.
    """
    of_folds = [fit for fold in folds for fit in fold]
    fits = [*of_folds, *final]
    if not all(fit.asks_the_same_as(fits[0]) for fit in (*fits, *((doubt and doubt.refits) or ()))):
        raise InputError("The fits answer different questions.")
    by_fold = np.array([np.mean([fit.value for fit in fold], axis=0) for fold in folds])
    pooled: dict[str, PooledAnswer] = {}
    for row, (question, along) in enumerate(zip(fits[0].question, fits[0].along, strict=True)):
        values = by_fold[:, row]
        answer = PooledAnswer(
            value=_known(values.mean()),
            lowest=_known(values.min()),
            highest=_known(values.max()),
            final=_known(np.mean([fit.value[row] for fit in final])) if final else UNSET,
            folds=len(folds),
            remarks=sorted({fit.remark[row] for fit in fits} - {""}),
        )
        if doubt:
            answer = structs.replace(answer, **answer_interval(values.mean(), of_folds, row, doubt)._asdict())
        if not along:
            pooled[question] = answer
            continue
        curve = pooled.setdefault(question, PooledAnswer(along=along))
        if not curve.along:
            raise InputError(f'"{question}" is answered both by one value and by a curve.')
        curve.points.append(structs.replace(answer, at=float(fits[0].at[row])))
    return pooled


def _known(value: float | np.floating) -> float | None:
    return None if np.isnan(value) else float(value)
