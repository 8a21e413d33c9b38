"""One job of a saved graph, for a workflow with one rule."""

from collections.abc import Mapping
from pathlib import Path

from foldseal.backends.executors import adapt_executors
from foldseal.backends.rules import worker_command
from foldseal.planning.jobs import JobGraph
from foldseal.provenance.layout import Results


class SingleJob:
    """`config` is Snakemake's, with the graph's folder as `results` and the name of the `job`."""

    def __init__(self, config: Mapping[str, str]) -> None:
        results, name = config["results"], config["job"]
        graph = JobGraph.load(Results(Path(results)), name)
        self.receipt = f"{results}/{graph.jobs[name].job_id.receipt}"
        self.log = f"{results}/logs/{name}.log"
        self.resources = graph.jobs[name].resources
        self.command = worker_command(results, name)
        adapt_executors(graph)
