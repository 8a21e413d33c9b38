"""The solver beside Storm's fastest sound method, on chains that both have in memory already."""

import multiprocessing
import re
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import stormpy
from stormpy import environments

from foldseal.reachability import Policy, induce, reach
from foldseal.reachability.backward import pack, step
from foldseal.reachability.formats import Model, read_model, write_model
from tests.benchmarks.measure import race
from tests.project import BIN
from tests.reachability.chains import haddad_monmege, ring_game, two_agent_grid

HORIZONS = (1, 10, 50, 100, 200)
MOST_SECONDS = 100.0
EXAMPLES = Path(stormpy.__file__).parent / "examples/files"


def protocol(folder, example, label, **constants):
    """One of Storm's example models, scaled up, with its target absorbing."""
    text = (EXAMPLES / example).read_text()
    for name, value in constants.items():
        text = re.sub(rf"^(const \w+ +{name})\b[^;]*;", rf"\1 = {value};", text, flags=re.MULTILINE)
    (folder / "model.pm").write_text(text)
    program = stormpy.parse_prism_program(folder / "model.pm")
    built = stormpy.build_model(program, stormpy.parse_properties(f'Pmax=? [F "{label}"]', program))
    stormpy.io.export_to_umb(built, folder / "built.umb")
    model = read_model(folder / "built.umb")
    return Model(model.graph, {"unsafe": model.label(label), "init": model.label("init")})


CHAINS = {
    "nand": partial(protocol, example="dtmc/nand-5-2.pm", label="target", N=40, K=2),
    "crowds": partial(
        protocol,
        example="pdtmc/crowds3_5.pm",
        label="observe0Greater1",
        PF=0.8,
        badC=0.091,
        CrowdSize=20,
        TotalRuns=5,
    ),
    "grid": lambda _: two_agent_grid(24, 12, 12),
    "slow-grid": lambda _: two_agent_grid(24, 1, 1),
}


def timed(*functions, rounds=5):
    """The least time of each, in turns, since the machine's speed drifts. A slow one is called just once."""
    times = [[] for _ in functions]
    for _ in range(rounds):
        for function, own in zip(functions, times, strict=True):
            if min(own, default=0) < 20:
                start = time.perf_counter()
                function()
                own.append(time.perf_counter() - start)
    return list(map(min, times))


def speed(ours, theirs):
    return f"{ours:.3f} s against {theirs:.2f} s: {theirs / ours:.1f}× the speed"


def storm(model, queries, environment=None):
    properties = stormpy.parse_properties(";".join(queries))
    check = partial(stormpy.model_checking, model, only_initial_states=True, environment=environment)
    return lambda: [check(query).get_value(model.initial_states[0]) for query in properties]


def sound_environments():
    for method in ("INTERVAL_ITERATION", "OPTIMISTIC_VALUE_ITERATION", "SOUND_VALUE_ITERATION"):
        for solver in ("TOPOLOGICAL", "NATIVE"):
            environment = environments.sound()
            settings = environment.solver()
            settings.set_linear_equation_solver_type(getattr(environments.EquationSolverType, solver))
            settings.native().method = getattr(environments.NativeLinearEquationSolverMethod, method)
            yield f"{solver} {method}".lower(), environment


def fastest(model, query, candidates):
    """Each method is tried in a process of its own, which is stopped once it can no longer win."""
    best = (MOST_SECONDS, "none", None)
    for name, environment in candidates:
        solve, (ours, theirs) = storm(model, [query], environment), multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(
            target=lambda pipe, solve: pipe.send(timed(solve, rounds=2)), args=(theirs, solve)
        )
        child.start()
        if ours.poll(best[0] + min(3 * best[0], 20)):
            best = min(best, (*ours.recv(), name, solve))
        child.kill()
        child.join()
    return best[1:]


def with_entry_rewards(folder, model):
    """As DRN, with each state's chance of turning unsafe next as its reward: R[C≤h] is then the risk."""
    graph, unsafe = model.graph, model.label("unsafe")
    rewards = np.where(unsafe, 0, graph.expect(unsafe.astype(float))).tolist()
    write_model(folder / "chain.drn", model)
    text = (folder / "chain.drn").read_text().replace("@reward_models\n", "@reward_models\nrisk", 1)
    text = re.sub(r"^state (\d+)", lambda m: f"{m[0]} [{rewards[int(m[1])]!r}]", text, flags=re.MULTILINE)
    (folder / "rewards.drn").write_text(text)
    return stormpy.build_model_from_drn(folder / "rewards.drn")


def against_storm(name, folder):
    model = CHAINS[name](folder)
    peer = with_entry_rewards(folder, model)
    chain, unsafe, start = induce(model.graph), model.label("unsafe"), model.initial()
    yield f"{chain.states:,} states, {len(chain.rows.weights):,} edges"

    method, eventual = fastest(peer, 'P=? [F "unsafe"]', sound_environments())
    solve = partial(reach, chain, unsafe, start)
    bounds = solve().eventual
    yield f"eventual risk [{bounds.lower:.9g}, {bounds.upper:.9g}], against Storm's {method}"
    theirs, *ours = timed(eventual, partial(solve, threads=1), partial(solve, threads=2))
    yield from (f"  {threads} thread(s): {speed(each, theirs)}" for threads, each in enumerate(ours, 1))

    solve = partial(solve, horizon=HORIZONS[-1], eventual=False)
    bounded = storm(peer, [f'P=? [F<={h} "unsafe"]' for h in HORIZONS])
    cumulative = storm(peer, [f"R=? [C<={HORIZONS[-1]}]"])
    yield f"five horizons, of which the last is {abs(solve().lower[-1] - cumulative()[0]):.0e} from Storm's"
    each, once, *ours = timed(bounded, cumulative, partial(solve, threads=1), partial(solve, threads=2))
    for threads, seconds in enumerate(ours, 1):
        yield f"  {threads} thread(s): {speed(seconds, each)}"
        yield f"    and as one cumulative reward: {speed(seconds, once)}"

    matrix = pack(chain, unsafe, np.flatnonzero(start).astype(np.uint32))
    vectors, runs = np.full((3, len(matrix.states) + 2), 0.5), len(matrix.rows) - 1
    # The same rows in the usual compressed form: an offset for each, and a column and a weight for each edge.
    arrays = np.arange(len(matrix.states) + 1), matrix.columns, matrix.weights.view(np.int64)
    (ours,) = timed(partial(step, matrix, *vectors, np.empty(runs), (0, runs)), rounds=50)
    (theirs,) = timed(lambda: [np.bitwise_or.reduce(array) for array in arrays], rounds=50)
    yield (
        f"one step over the {len(matrix.weights):,} edges at risk: {ours * 1e3:.1f} ms against "
        f"{theirs * 1e3:.1f} ms to stream them: {ours / theirs:.2f}× the time"
    )
    write_model(folder / "chain.umb", model)
    reading = timed(*(partial(read_model, folder / f"chain.{suffix}") for suffix in ("drn", "umb")), rounds=2)
    yield "reading: {:.2f} s as DRN, {:.2f} s as UMB".format(*reading)


def inducing(folder):
    for name, spread in (("merging", 24), ("sharing", 10_000)):
        for millions in (5, 15, 50):
            states = millions * 10**6 // 64
            graph = ring_game(states, 16, 4, spread)
            policy = Policy(*np.full((2, states, 4), 0.25, dtype=np.float32))
            (seconds,) = timed(partial(induce, graph, policy))
            tracemalloc.start()
            induce(graph, policy)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            nanoseconds, size = seconds * 1e3 / millions, peak / millions / 1e6
            yield f"{name} {millions} million edges: {nanoseconds:.1f} ns and {size:.1f} bytes an edge"
    for suffix in ("drn", "umb", "h5"):
        write_model(folder / f"small.{suffix}", haddad_monmege(100))
        (whole,) = race(([BIN / "foldseal", "reach", f"small.{suffix}", "--horizons", "200"], folder))
        yield f"foldseal reach on a small .{suffix} chain: {whole.seconds:.2f} s"
