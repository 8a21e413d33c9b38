"""The subcommands that go on from a verified bundle: `pack`, `export`, `replay` and `diff`."""

import math
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foldseal.bundle.opened import Opened
    from foldseal.format.summary import Summary

_ROUNDING = 1e-5
"""Of a column's largest value: what float32 inference on another processor may move a score by."""

_MOST_LISTED = 30


def pack(bundle: Path, output: Path | None) -> int:
    """Write a bundle as one zip file, which verify, replay and diff take as it is."""
    from foldseal.bundle import packing
    from foldseal.bundle.opened import Opened

    opened = Opened.consistent(bundle)
    file = packing.pack(opened, output)
    print(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB. To check it:")
    print(f"  {shlex.join(['foldseal', 'verify', str(file), '--sha256', opened.digest])}")
    return 0


def export(bundle: Path, folder: Path, items: Path | None) -> int:
    """Write a bundle's tables as CSV, Markdown and LaTeX, its figures as PDF and SVG, and its methods."""
    from foldseal.bundle.opened import Opened
    from foldseal.cli.typesetting import say
    from foldseal.report import export as exporting

    opened = Opened.consistent(bundle)
    written = list(map(Path, exporting.export(opened.with_items(items) if items else opened, folder)))
    tables, figures = (
        ", ".join(file.stem for file in written if file.suffix == own) for own in (".csv", ".pdf")
    )
    print(f"Wrote {len(written)} files in {folder}, from the bundle {opened.digest}")
    say(
        f"Tables (.csv, .md, .tex): {tables}",
        f"Figures (.pdf, .svg): {figures or 'none'}",
        "Text (.md, .tex): methods",
    )
    if opened.study.is_private and not items:
        say(
            "The bundle is private, so it may lack small subgroups and some curves. To export all that your "
            "own report has, add --items results/NAME."
        )
    return 0


def replay(
    bundle: Path,
    sha256: str,
    sources: Sequence[Path],
    inputs: Sequence[Path],
    items: Path | None,
    score_only: bool,
    trust_code: bool,
    cores: int | None,
) -> int:
    """Train a sealed study again from its source, and say how far each fit is from the sealed one."""
    from foldseal.bundle import comparison
    from foldseal.bundle.opened import Opened
    from foldseal.errors import InputError
    from foldseal.execution import replay as replaying
    from foldseal.format.receipts import Receipt
    from foldseal.provenance.layout import Results

    sealed = Opened.verified(bundle, sha256, items).with_items(items)
    if not trust_code:
        _refuse_foreign_code(sealed)
    base = Path(tempfile.mkdtemp(prefix="foldseal-replay-"))
    try:
        folder = replaying.lay_out(sealed, sources, inputs, base)
        again = (replaying.rescore if score_only else replaying.retrain)(
            sealed, folder, cores or os.cpu_count() or 1
        )
    except InputError as error:
        if str(base) not in str(error):  # or else it names a log there
            shutil.rmtree(base)
        raise

    holds = _print_gaps(sealed, again, score_only)
    repeated = sorted(sealed.found.receipts.keys() & Results(again).receipts())
    before = [sealed.found.receipts[name] for name in repeated]
    _print_sections(comparison.ingredients(before, [Receipt.read(again / name) for name in repeated]))
    if score_only:
        print(
            f"\nThe sealed scores {'are' if holds else 'are NOT'} those of the sealed models on this source."
        )
    elif Results(again).bundle().name == sha256.strip().lower():
        print("\nThe replay gave the same bundle, byte for byte.")
    elif holds:
        print("\nThe replay gave the same weights and scores. Its receipts differ, and so does its digest.")
    else:
        summary = Opened.consistent(Results(again).bundle()).found.summary
        _print_sections({"estimates": list(comparison.estimates(sealed.found.summary, summary))})
        if not (holds := _is_within_a_gpus_tolerance(sealed, again, summary)):
            print(f"\nThe replay differs from the bundle. Its results are kept in {again}")
    if holds:
        shutil.rmtree(base)
    return int(not holds)


def diff(first: Path, second: Path) -> int:
    """Show how two bundles differ in their settings, code, data and estimates."""
    from foldseal.bundle import comparison
    from foldseal.bundle.opened import Opened
    from foldseal.differences import differences

    old, new = map(Opened.consistent, (first, second))
    sections = {
        "settings": list(differences(old.study.document, new.study.document))
    } | comparison.ingredients(old.receipts, new.receipts)
    _print_sections(
        sections | {"estimates": list(comparison.estimates(old.found.summary, new.found.summary))}
    )
    return 0


def _refuse_foreign_code(sealed: "Opened") -> None:
    from foldseal.errors import InputError, listing
    from foldseal.format.receipts import USER_CODE
    from foldseal.study.kind import find_kind
    from foldseal.study.trust import foreign_code

    kind = sealed.study.kind
    own = [kind] if ":" in kind else list(foreign_code(find_kind(kind, None)[0], sealed.study))
    if own or (sealed.root / USER_CODE).exists():
        raise InputError(
            f"This study runs its authors' code: {listing(sorted(set(own)))}. Read it in the "
            f"bundle's folder {sealed.root.name}/{USER_CODE}, then pass --trust-code."
        )


def _print_gaps(sealed: "Opened", again: Path, score_only: bool) -> bool:
    """Returns whether the replay bears the bundle out."""
    from foldseal.bundle import replayed
    from foldseal.cli.typesetting import print_table
    from foldseal.errors import IntegrityError

    found = list(replayed.gaps(sealed, again, score_only=score_only))
    rows = [
        [
            subject,
            *([] if score_only else [_apart(weights.absolute) if weights else ""]),
            _apart(scores.absolute),
        ]
        for subject, weights, scores in found
    ]
    print_table([["", *(["scores"] if score_only else ["weights", "scores"])], *rows])
    shares = [gap.relative for _, weights, scores in found for gap in (weights, scores) if gap]
    # Rounding changes a digest, so for a withheld table the figures must decide.
    holds = not any(share > _ROUNDING for share in shares) if score_only else not any(shares)
    if holds and sealed.study.is_private:
        try:
            replayed.check_private_figures(sealed, again, score_only=score_only)
        except IntegrityError as error:
            print(f"\n{error}")
            return False
        print(f"\nThe replay's tables give the sealed {'figures' if score_only else 'totals and figures'}.")
    return holds


def _is_within_a_gpus_tolerance(sealed: "Opened", again: Path, summary: "Summary") -> bool:
    """What was trained on a CPU must still be identical."""
    from foldseal.bundle import replayed

    arms = replayed.trained_on_a_gpu(sealed)
    inexact = tuple(f"fits/{arm}/" for arm in arms)
    exact = (
        own for own in replayed.gaps(sealed, again, score_only=False) if not own.subject.startswith(inexact)
    )
    if not arms or any(gap and gap.relative for own in exact for gap in (own.weights, own.scores)):
        return False
    shift = replayed.largest_shift(sealed.found.summary, summary)
    is_within = shift <= replayed.GPU_TOLERANCE
    print(
        "\nA fit on a GPU does not repeat bit for bit, so the figures decide. The largest shift is "
        f"{shift:.0%} of the way to the end of its interval, which is {'within' if is_within else 'beyond'} "
        f"the tolerance of {replayed.GPU_TOLERANCE:.0%}."
    )
    return is_within


def _apart(gap: float) -> str:
    if math.isnan(gap):
        return "another digest"
    return (
        "identical" if gap == 0 else "other rows or shapes" if math.isinf(gap) else f"up to {gap:.2g} apart"
    )


def _print_sections(sections: Mapping[str, Sequence[str]]) -> None:
    print()
    for title, lines in sections.items():
        unlisted = [f"and {len(lines) - _MOST_LISTED} more"] if len(lines) > _MOST_LISTED else []
        print(
            f"{title.capitalize()}:{'' if lines else ' the same'}",
            *lines[:_MOST_LISTED],
            *unlisted,
            sep="\n  ",
        )
