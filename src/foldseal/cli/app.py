"""The arguments of the `foldseal` command."""

import argparse
import inspect
import sys
from collections.abc import Callable
from pathlib import Path

from foldseal.cli import commands
from foldseal.cli.exits import plain_errors
from foldseal.cli.reach import reach as reach_command


def main() -> None:
    ours, theirs = sys.argv[1:], {}
    if ours[:1] == ["run"] and "--" in ours:
        ours, theirs = ours[: ours.index("--")], {"snakemake_arguments": ours[ours.index("--") + 1 :]}
    arguments = vars(_parser().parse_args(ours))
    with plain_errors():
        sys.exit(arguments.pop("command")(**arguments, **theirs))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="foldseal",
        description="Held-out results that a stranger can check.",
        epilog="Exit status: 0 holds, 1 a check or job failed, 2 unusable input.",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(function: Callable[..., int], **paths: str) -> argparse.ArgumentParser:
        about = inspect.getdoc(function) or ""
        subparser = subparsers.add_parser(function.__name__, help=about.partition("\n")[0], description=about)
        subparser.set_defaults(command=function)
        for name, shown in paths.items():
            subparser.add_argument(name, metavar=shown, type=Path)
        return subparser

    command(commands.check, study_file="STUDY.yaml")
    run = command(commands.run, study_file="STUDY.yaml")
    run.add_argument("--cores", default="all", metavar="N", help="by default, all")
    only = "just this ARM, fold-K or ARM/fold-K, and what follows from it; may be repeated"
    run.add_argument("--only", action="append", default=[], metavar="PART", help=only)
    run.add_argument("--recompute", action="store_true", help="compute even what the store could restore")
    run.add_argument(
        "--keep-going", "-k", action="store_true", help="after a failure, finish the other folds"
    )
    run.add_argument("--smoke", action="store_true", help="time a few steps of one fit, and keep nothing")
    run.add_argument("--profile", metavar="htcondor|FOLDER", help="a Snakemake profile")
    status = command(commands.status, study_file="STUDY.yaml")
    status.add_argument("--why", action="store_true", help="say what changed for each job that is not done")
    command(commands.audit, folder="results/NAME")
    verify = command(commands.verify, bundle="BUNDLE")
    verify.add_argument("--sha256", required=True, metavar="DIGEST", help="from somewhere that you trust")
    reach = command(reach_command, graph="GRAPH")
    reach.add_argument("--label", default="unsafe", help="of the unsafe states; by default, unsafe")
    reach.add_argument("--horizons", nargs="+", type=int, default=[], metavar="H", help="counts of steps")
    reach.add_argument(
        "--policy", nargs="+", type=Path, default=[], metavar="TABLE", help="one for each agent"
    )
    reach.add_argument("--start", metavar="STATE|uniform", help="by default, the graph's own")
    reach.add_argument("--tolerance", type=float, default=1e-6, help="the relative gap; by default, 1e-6")
    reach.add_argument("--threads", type=int, default=1, metavar="N", help="for the finite horizons")
    reach.add_argument("--export", type=Path, metavar="FILE", help="write the chain as .drn, .umb or .h5")
    reach.add_argument("--json", action="store_true", dest="as_json")
    command(commands.gc).add_argument("--dry-run", action="store_true", help="only count")
    return parser
