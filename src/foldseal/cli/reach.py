"""The `reach` subcommand."""

import json
import time
from pathlib import Path

from foldseal.errors import InputError
from foldseal.files import Json


def reach(
    graph: Path,
    label: str,
    horizons: list[int],
    policy: list[Path],
    start: str | None,
    tolerance: float,
    threads: int,
    export: Path | None,
    as_json: bool,
) -> int:
    """Bound the probability of reaching an unsafe state, within some steps and ever.

    GRAPH is a .h5, .umb or .drn file, or a .tra file with its .lab file beside it.
    """
    import numpy as np

    from foldseal import reachability
    from foldseal.reachability.formats import Model, read_model, read_policy, write_model

    if min(horizons, default=0) < 0:
        raise InputError("A horizon cannot be negative.")
    if export and export.exists() and export.samefile(graph):
        raise InputError(f"--export would overwrite {graph}. Name another file.")
    began = time.perf_counter()
    model, acting = read_model(graph), read_policy(*policy) if policy else None
    reading = time.perf_counter() - began
    if start in (None, "uniform"):
        origin = model.initial(uniform=start is not None)
    elif start.isdecimal() and int(start) < model.graph.states:
        origin = np.equal(np.arange(model.graph.states), int(start)).astype(float)
    else:
        raise InputError(f'--start must be "uniform", or a state from 0 to {model.graph.states - 1}.')
    if acting and acting.horizon and not horizons:
        horizons = [acting.horizon]

    unsafe = model.label(label)
    if export:
        write_model(export, Model(reachability.induce(model.graph, acting).as_graph(), model.labels, origin))
    settings: Json = {"horizon": max(horizons, default=0), "tolerance": tolerance, "threads": threads}
    risk = reachability.reach(model.graph, unsafe, origin, acting, **settings)
    # An earlier horizon's risk may be too small for a float, although the last one's is not.
    closed = not risk.converged or all(risk.within(steps).within(tolerance) for steps in horizons)
    document = {
        "eventual": risk.eventual and risk.eventual._asdict(),
        "horizons": {str(steps): risk.within(steps)._asdict() for steps in sorted(horizons)},
        "converged": risk.converged and closed,
        "fixed_point": risk.fixed_point and closed,
        "roundoff": risk.roundoff._asdict(),
        "rounding": {"digits": model.digits, "uncertainty": model.graph.uncertainty},
        "clipped": risk.clipped,
        "states": model.graph.states,
        "unsafe_states": int(unsafe.sum()),
        "edges": len(model.graph.successors),
        "seconds": {"read": reading} | risk.seconds,
    }
    if as_json:
        print(json.dumps(document, indent=2))
    else:
        _print(document, label, tolerance)
    return 0


def _print(document: Json, label: str, tolerance: float) -> None:
    """With every digit, since a rounded bound is no longer a bound."""
    from foldseal.cli.printing import print_table

    rows = {f"within {steps}": bounds for steps, bounds in document["horizons"].items()}
    rows |= {"ever": document["eventual"]} if document["eventual"] else {}
    print_table(
        [(f"P({label})", "lower", "upper"), *((name, *bounds.values()) for name, bounds in rows.items())]
    )
    print(f"{document['unsafe_states']:,} of {document['states']:,} states have that label.")
    if document["converged"]:
        print(f"Converged: each gap is at most {tolerance:g}, relative.")
    elif document["fixed_point"]:
        print(
            "Not converged: the graph is incomplete. Missing mass counts as safe below and as unsafe above."
        )
    else:
        print(f"Not converged: the solver could not close the gap to {tolerance:g}. The bounds still hold.")
    if uncertainty := document["rounding"]["uncertainty"]:
        digits = document["rounding"]["digits"]
        print(
            f"The probabilities were rounded{f' to {digits} digits' if digits else ''}. "
            f"The bounds allow for an error of {uncertainty:.1e} in each, relative."
        )
        if not document["fixed_point"]:
            print("For narrower bounds, export the original chain as UMB or with 17 digits.")
    if count := document["roundoff"]["rows"]:
        print(f"Normalised {count:,} row(s) that missed 1 by at most {document['roundoff']['largest']:.1e}.")
    if document["clipped"]:
        print(f"Clipped {document['clipped']:.1e} by which the start distribution took a result over 1.")
