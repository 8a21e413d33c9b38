"""`make bench`: each figure beside its peer's, measured in this one run. Nothing here asserts a speed."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import (
    answers,
    causal,
    chromatic,
    coverage,
    decisions,
    defaults,
    disk,
    effects,
    examples,
    fence,
    flags,
    forward,
    masa,
    notebook,
    off_policy,
    overhead,
    own_code,
    pipeline,
    reachability,
    real_stars,
    regret,
    safety,
    scenes,
    stars,
    strata,
    tables,
    updates,
    verdicts,
    verification,
    views,
)

BENCHMARKS = {
    "overhead": overhead.everything,
    **{f"overhead-{name}": measure for name, measure in overhead.MEASURES.items()},
    "notebook": notebook.first_result,
    "disk": disk.of_studies,
    "ten-million": disk.ten_million_rows,
    "default": pipeline.default_study,
    "source": pipeline.large_source,
    "planning": pipeline.planning,
    "verify": verification.gigabyte_bundles,
    "fence": fence.overhead,
    "files": fence.many_files,
    "regret": regret.untuned_seeds,
    "views": views.untuned_seeds,
    "sepsis": off_policy.sepsis,
    "corridor": off_policy.corridors,
    "updates": updates.against_d3rlpy,
    "ppo": safety.against_stable_baselines,
    "episodes": safety.against_a_gymnasium_loop,
    "stag-hunt": safety.full_stag_hunt,
    "games": safety.shipped_studies,
    "masa": masa.our_learners,
    "masa-peer": masa.their_learners,
    "truths": causal.known_truths,
    "protocol": causal.papers_protocol,
    "answers": answers.coverage,
    "effects": effects.against_peers,
    "flows": causal.against_tramdag,
    **{name: partial(real_stars.against_peers, name) for name in ("kepler", "spitzer")},
    "galsim": chromatic.on_galsim,
    "fields": stars.on_simulations,
    "steps": stars.speed,
    "scenes": scenes.speed,
    "full-smoke": scenes.full_smoke,
    "streaming": scenes.streaming,
    "verdicts": verdicts.of_methods,
    "real-verdicts": verdicts.of_real_runs,
    "coverage": coverage.of_figures,
    "contrasts": coverage.of_contrasts,
    "forward": forward.coverage,
    "estimators": own_code.against_cross_validate,
    "loader": own_code.against_a_loader,
    "adult": examples.adult,
    "speech": examples.speech,
    "sunspots": examples.sunspots,
    "text": examples.text,
    "strata": strata.against_scikit_learn,
    "tables": tables.long_tables,
    "rows": tables.a_million_units,
    "columns": tables.wide_tables,
    "warnings": flags.rates_and_times,
    "defaults": defaults.against_scikit_learn,
    **{name: partial(reachability.against_storm, name) for name in reachability.CHAINS},
    **{name: partial(decisions.against_storm, name) for name in decisions.PROCESSES},
    "induce": reachability.inducing,
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"No benchmark is named {', '.join(unknown)}. The choices are {', '.join(BENCHMARKS)}.")
for name in sys.argv[1:] or [name for name in BENCHMARKS if not name.startswith("overhead-")]:
    print(f"\n{name}", flush=True)
    with TemporaryDirectory() as folder:
        for line in BENCHMARKS[name](Path(folder)):
            print(f"  {line}", flush=True)
