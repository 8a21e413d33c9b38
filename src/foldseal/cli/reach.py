"""The `reach` subcommand."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from foldseal.errors import InputError

if TYPE_CHECKING:
    from foldseal.reachability import Risk
    from foldseal.reachability.formats import Model


def reach(
    graph: Path,
    label: str,
    horizons: list[int],
    policy: list[Path],
    over: Literal["min", "max"] | None,
    save_policy: Path | None,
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
    from foldseal.reachability.formats import Model, read_model, read_policy, write_model, write_policy

    if min(horizons, default=0) < 0:
        raise InputError("A horizon cannot be negative.")
    if export and export.exists() and export.samefile(graph):
        raise InputError(f"--export would overwrite {graph}. Name another file.")
    if over and policy:
        raise InputError("--over ranges over all policies, so it cannot be given a --policy.")
    if save_policy and not (over and save_policy.suffix.lower() == ".npy"):
        raise InputError("--save-policy needs --over, and a file whose name ends in .npy.")
    began = time.perf_counter()
    model = read_model(graph)
    acting = read_policy(*policy) if policy else None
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
    risk = reachability.reach(
        model.graph,
        unsafe,
        origin,
        acting,
        over=over,
        horizon=max(horizons, default=0),
        tolerance=tolerance,
        threads=threads,
    )
    if export:
        chain = reachability.induce(model.graph, risk.policy() if over else acting)
        write_model(export, Model(chain.as_graph(), model.labels, origin))
    if save_policy:
        write_policy(save_policy, risk.policy(max(horizons, default=0) or None))
    # An earlier horizon's risk may be too small for a float, although the last one's is not.
    if risk.converged and not all(risk.within(steps).within(tolerance) for steps in horizons):
        risk = replace(risk, converged=False, fixed_point=False)
    if not as_json:
        _print_bounds(risk, sorted(horizons), f"P{over or ''}({label})")
        print(f"{unsafe.sum():,} of {model.graph.states:,} states have that label.")
        _print_remarks(risk, model, tolerance)
        return 0
    document = {
        "over": over,
        "eventual": risk.eventual and risk.eventual._asdict(),
        "horizons": {str(steps): risk.within(steps)._asdict() for steps in sorted(horizons)},
        "converged": risk.converged,
        "fixed_point": risk.fixed_point,
        "roundoff": risk.roundoff._asdict(),
        "rounding": {"digits": model.digits, "uncertainty": model.graph.uncertainty},
        "clipped": risk.clipped,
        "states": model.graph.states,
        "unsafe_states": int(unsafe.sum()),
        "edges": len(model.graph.successors),
        "seconds": {"read": reading} | risk.seconds,
    }
    print(json.dumps(document, indent=2))
    return 0


def _print_bounds(risk: "Risk", horizons: list[int], title: str) -> None:
    """With every digit, since a rounded bound is no longer a bound."""
    from foldseal.cli.typesetting import print_table

    rows = {f"within {steps}": risk.within(steps) for steps in horizons}
    if risk.eventual:
        rows |= {"ever": risk.eventual}
    print_table([(title, "lower", "upper"), *((name, *bounds) for name, bounds in rows.items())])


def _print_remarks(risk: "Risk", model: "Model", tolerance: float) -> None:
    if risk.converged:
        print(f"Converged: each gap is at most {tolerance:g}, relative.")
    elif risk.fixed_point:
        print(
            "Not converged: the graph is incomplete. Missing mass counts as safe below and as unsafe above."
        )
    else:
        print(f"Not converged: the solver could not close the gap to {tolerance:g}. The bounds still hold.")
    if uncertainty := model.graph.uncertainty:
        digits = f" to {model.digits} digits" if model.digits else ""
        print(
            f"The probabilities were rounded{digits}. "
            f"The bounds allow for an error of {uncertainty:.1e} in each, relative."
        )
        if not risk.fixed_point:
            print("For narrower bounds, export the original chain as UMB or with 17 digits.")
    if count := risk.roundoff.rows:
        print(f"Normalised {count:,} row(s) that missed 1 by at most {risk.roundoff.largest:.1e}.")
    if risk.clipped:
        print(f"Clipped {risk.clipped:.1e} by which the start distribution took a result over 1.")
