"""The least and the greatest risk beside Storm's fastest sound method, on MDPs that both have in memory."""

import re
from functools import partial

import stormpy
from stormpy import environments

from foldseal.reachability import reach
from foldseal.reachability.formats import Model, write_model
from tests.benchmarks.reachability import EXAMPLES, fastest, protocol, speed, storm, timed
from tests.reachability.chains import slippery_maze

HORIZON = 200


def consensus(folder, processes, bound):
    """Storm's example of two processes, with more of them. It is unsafe to finish with all coins at 1."""
    text = (EXAMPLES / "mdp/coin2-2.nm").read_text()
    each = range(1, processes + 1)
    copies = (f"module process{k} = process1[pc1=pc{k},coin1=coin{k}] endmodule\n" for k in each[1:])
    text = re.sub(r"module process2 .*", "".join(copies), text)
    text += '\nlabel "ones" = ' + " & ".join(f"pc{k}=3 & coin{k}=1" for k in each) + ";"
    (folder / "coin.nm").write_text(text)
    return protocol(folder, folder / "coin.nm", "ones", N=processes, K=bound)


def maze(_, pits):
    model = slippery_maze(300, pits)
    return Model(model.graph, {"unsafe": model.label("goal"), "init": model.label("init")})


PROCESSES = {
    "consensus": (partial(consensus, processes=6, bound=2), "min"),
    "slow-consensus": (partial(consensus, processes=5, bound=8), "min"),
    "wlan": (
        partial(
            protocol, example="mdp/wlan0_collide.nm", label="sixCollisions", COL=6, TRANS_TIME_MAX=10_000
        ),
        "max",
    ),
    "open-maze": (partial(maze, pits=1800), "max"),
    "dense-maze": (partial(maze, pits=11_250), "max"),
}


def sound_environments():
    """Under `sound`, the topological solver takes optimistic value iteration for each component."""
    for method in (
        "TOPOLOGICAL",
        "OPTIMISTIC_VALUE_ITERATION",
        "INTERVAL_ITERATION",
        "SOUND_VALUE_ITERATION",
    ):
        environment = environments.sound()
        environment.solver().min_max().method = getattr(environments.MinMaxMethod, method)
        yield method.lower(), environment


def against_storm(name, folder):
    build, over = PROCESSES[name]
    model = build(folder)
    write_model(folder / "process.drn", model)
    peer = stormpy.build_model_from_drn(folder / "process.drn")
    graph = model.graph
    yield f"{graph.states:,} states, {len(graph.offsets) - 1:,} rows, {len(graph.successors):,} edges"

    solve = partial(reach, graph, model.label("unsafe"), model.initial(), over=over)
    risk = solve()
    yield f"{over} [{risk.eventual.lower:.9g}, {risk.eventual.upper:.9g}], converged: {risk.converged}"
    method, eventual = fastest(peer, f'P{over}=? [F "unsafe"]', sound_environments())
    if eventual:
        theirs, ours = timed(eventual, solve, rounds=3)
        yield f"against Storm's {method}: {speed(ours, theirs)}"
    else:
        yield f"{timed(solve, rounds=3)[0]:.2f} s, where none of Storm's methods ended"

    solve = partial(solve, horizon=HORIZON, eventual=False)
    bounded = storm(peer, [f'P{over}=? [F<={HORIZON} "unsafe"]'])
    theirs, ours = timed(bounded, solve, rounds=2)
    yield f"all horizons to {HORIZON}, against Storm's last alone: {speed(ours, theirs)}"
