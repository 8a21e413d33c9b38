"""The arguments of the `foldseal` command."""

import argparse
import inspect
import os
import signal
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from foldseal.cli import bundles, commands
from foldseal.cli.init import LIST
from foldseal.cli.init import init as init_command
from foldseal.cli.reach import reach as reach_command
from foldseal.cli.run import run as run_command
from foldseal.errors import InputError
from foldseal.exits import plain_errors


def main() -> None:
    """Run the command that `sys.argv` names, and exit with its status."""
    arguments = _parse(sys.argv[1:])
    with plain_errors():
        if workdir := vars(arguments).pop("workdir", None):
            _enter(workdir, arguments)
        command = vars(arguments).pop("command")
        try:
            sys.exit(command(**vars(arguments)))
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except ModuleNotFoundError as error:
            if find_spec("snakemake"):
                raise
            raise InputError(
                f"This command needs {error.name}, which a reviewer's install lacks. Run: pip install ."
            ) from error


def _parse(words: list[str]) -> argparse.Namespace:
    if words[:1] != ["run"] or "--" not in words:
        return _parser().parse_args(words)
    dashes = words.index("--")
    arguments = _parser().parse_args(words[:dashes])
    arguments.snakemake_arguments = words[dashes + 1 :]
    return arguments


def _enter(workdir: Path, arguments: argparse.Namespace) -> None:
    """The paths that were given keep their meaning."""
    if "study_file" in arguments:
        arguments.study_file = arguments.study_file.absolute()
    profile = getattr(arguments, "profile", None)
    if profile and profile != "htcondor" and Path(profile).is_dir():
        arguments.profile = str(Path(profile).absolute())
    if arguments.command in (run_command, commands.check, commands.lock):
        workdir.mkdir(parents=True, exist_ok=True)
    os.chdir(workdir)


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

    def on_a_study(function: Callable[..., int]) -> argparse.ArgumentParser:
        subparser = command(function, study_file="STUDY.yaml")
        seeds = "in place of the file's seeds; may be repeated"
        subparser.add_argument(
            "--seed", type=int, action="append", default=[], dest="seeds", metavar="N", help=seeds
        )
        return in_a_folder(subparser)

    def in_a_folder(subparser: argparse.ArgumentParser) -> argparse.ArgumentParser:
        subparser.add_argument(
            "--workdir", type=Path, metavar="DIR", help="for results/ and the store; by default, here"
        )
        return subparser

    def on_a_bundle(function: Callable[..., int]) -> argparse.ArgumentParser:
        subparser = command(function, bundle="BUNDLE")
        subparser.add_argument(
            "--sha256", required=True, metavar="DIGEST", help="from somewhere that you trust"
        )
        return subparser

    init = command(init_command)
    init.add_argument("folder", metavar="DIR", type=Path, nargs="?", help="by default, the example's name")
    init.add_argument(
        "--example",
        nargs="?",
        const=LIST,
        metavar="NAME",
        help="copy a shipped study; without NAME, list them",
    )
    on_a_study(commands.check)
    run = on_a_study(run_command)
    run.add_argument("--cores", default="all", metavar="N", help="by default, all")
    only = (
        "just this ARM, PART, [PART.]fold-K or ARM/[PART.]fold-K, and what follows from it; may be repeated"
    )
    run.add_argument("--only", action="append", default=[], metavar="PART", help=only)
    run.add_argument("--recompute", action="store_true", help="compute even what the store could restore")
    run.add_argument(
        "--keep-going", "-k", action="store_true", help="after a failure, finish the other folds"
    )
    run.add_argument(
        "--replace", action="store_true", help="take over the results of another file with this name"
    )
    run.add_argument("--smoke", action="store_true", help="time a few steps of one fit, and keep nothing")
    run.add_argument("--verbose", "-v", action="store_true", help="show Snakemake's own messages")
    run.add_argument("--profile", metavar="slurm|htcondor|FOLDER", help="a Snakemake profile")
    run.add_argument("--feed", type=int, help=argparse.SUPPRESS)  # the pipe to foldseal.run
    status = on_a_study(commands.status)
    status.add_argument("--why", action="store_true", help="say what changed for each job that is not done")
    on_a_study(commands.lock)
    command(commands.audit, folder="results/NAME")
    verify = on_a_bundle(commands.verify)
    replay = on_a_bundle(bundles.replay)
    export = command(bundles.export, bundle="BUNDLE", folder="DIR")
    pack = command(bundles.pack, bundle="BUNDLE")
    pack.add_argument(
        "--output", "-o", type=Path, metavar="FILE.zip", help="by default, NAME-DIGEST.zip here"
    )
    for subparser in (verify, replay, export):
        withheld = "what a private bundle withholds: results/NAME, or results/NAME/items/DIGEST"
        subparser.add_argument("--items", type=Path, metavar="PATH", help=withheld)
    declared = "one of options.inputs, or a folder with some; may be repeated"
    replay.add_argument(
        "--input", type=Path, action="append", default=[], dest="inputs", metavar="PATH", help=declared
    )
    data = "the data, unless the bundle has them; once for each path that the study read"
    replay.add_argument(
        "--source", type=Path, action="append", default=[], dest="sources", metavar="PATH", help=data
    )
    replay.add_argument(
        "--score-only", action="store_true", help="score the sealed models, and train nothing"
    )
    replay.add_argument("--trust-code", action="store_true", help="run the authors' own modules")
    replay.add_argument("--cores", type=int, metavar="N", help="by default, all")
    command(bundles.diff, first="BUNDLE", second="OTHER")
    reach = command(reach_command, graph="GRAPH")
    labelled = "of the unsafe states, or a combination such as 'done & !ok'; by default, unsafe"
    reach.add_argument("--label", default="unsafe", help=labelled)
    reach.add_argument("--horizons", nargs="+", type=int, default=[], metavar="H", help="counts of steps")
    reach.add_argument(
        "--policy", nargs="+", type=Path, default=[], metavar="TABLE", help="one for each agent"
    )
    reach.add_argument("--over", choices=["min", "max"], help="the least or the greatest risk of any policy")
    attaining = "with --over, write a policy that attains the bound: at the longest horizon, or else ever"
    reach.add_argument("--save-policy", type=Path, metavar="FILE.npy", help=attaining)
    reach.add_argument("--start", metavar="STATE|uniform", help="by default, the graph's own")
    reach.add_argument("--tolerance", type=float, default=1e-6, help="the relative gap; by default, 1e-6")
    reach.add_argument("--threads", type=int, default=1, metavar="N", help="for a large chain")
    reach.add_argument("--export", type=Path, metavar="FILE", help="write the chain as .drn, .umb or .h5")
    reach.add_argument("--json", action="store_true", dest="as_json")
    in_a_folder(command(commands.gc)).add_argument("--dry-run", action="store_true", help="only count")
    return parser
