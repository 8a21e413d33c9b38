"""Point masses that the data have and the declaration lacks. A density would smear them out."""

from collections.abc import Callable

import numpy as np

from foldseal.errors import InputError
from foldseal.studies.causal.values import Floats, Values
from foldseal.studies.causal.variables import Variable, Variables, plainest

_LEAST_SHARE = 0.05
_LEAST_ROWS = 10
_SHARE_OF_AN_END = 0.1
"""Even where rounding is the cause, a density would put about half of it beyond all the data."""


def refuse_heaps(values: Values, variables: Variables, spell: Callable[[object], str]) -> None:
    """Raise `InputError` with every declaration to add, as `spell` writes it."""
    causes = []
    for name, variable in variables.items():
        own = values[name][~np.isnan(values[name])]
        if not variable.levels and (heaps := _heaps(own, variable)):
            found = " or ".join(str(plainest(heap)) for heap in heaps)
            causes.append(
                f'"{name}" is {found} in {np.isin(own, heaps).mean():.0%} of its rows. Add this to the node: '
                + spell(_declaration(own, variable, heaps))[1:-1]
            )
    if causes:
        raise InputError("\n".join(["A continuous node cannot give one value so often.", *causes]))


def _heaps(own: Floats, variable: Variable) -> list[float]:
    """The values that are far commoner than both of their neighbours, and the ends that are common at all."""
    distinct, counts = np.unique(own, return_counts=True)
    is_free = ~np.isin(distinct, variable.atoms)
    distinct, counts = distinct[is_free], counts[is_free]
    if len(distinct) < 2:
        return []
    beside = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    is_common = counts >= max(_LEAST_SHARE * len(own), _LEAST_ROWS)
    stands_out = (counts > 3 * beside) & (counts - beside > 3 * np.sqrt(counts))
    is_end = np.isin(distinct, [own.min(), own.max()]) & (counts >= _SHARE_OF_AN_END * len(own))
    return list(distinct[is_common & (stands_out | is_end)].tolist())


def _declaration(own: Floats, variable: Variable, heaps: list[float]) -> dict[str, object]:
    """A heap at either end of the data is a bound."""
    if len(distinct := np.unique(own)) <= 3:
        return {"levels": list(map(plainest, distinct.tolist()))}
    ends = zip(distinct[[0, -1]].tolist(), (variable.least, variable.most), strict=True)
    bounds = [end if end in heaps else bound for end, bound in ends]
    declaration: dict[str, object] = {}
    if set(bounds).intersection(heaps):
        declaration["bounds"] = [plainest(bound) if np.isfinite(bound) else None for bound in bounds]
    if inner := set(heaps).difference(bounds):
        declaration["masses"] = list(map(plainest, sorted({*inner, *variable.masses})))
    return declaration
