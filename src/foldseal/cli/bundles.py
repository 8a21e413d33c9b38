"""The subcommands that go on from a verified bundle: `replay` and `diff`."""

import math
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

_ROUNDING = 1e-5
"""Of a column's largest value: what float32 inference on another processor may move a score by."""

_MOST_LISTED = 30


def replay(
    bundle: Path, sha256: str, sources: Sequence[Path], score_only: bool, trust_code: bool, cores: int | None
) -> int:
    """Train a sealed study again from its source, and say how far each fit is from the sealed one."""
    from foldseal.bundle import comparison
    from foldseal.bundle.opened import Opened
    from foldseal.cli.printing import print_table
    from foldseal.errors import InputError, listing
    from foldseal.provenance.layout import Results
    from foldseal.provenance.receipts import USER_CODE, Receipt
    from foldseal.running import replay as replaying
    from foldseal.study.kind import find_kind
    from foldseal.study.trust import foreign_code

    sealed = Opened.verified(bundle, sha256)
    if not trust_code:
        kind = sealed.study["kind"]
        own = (
            [kind]
            if ":" in kind
            else [*foreign_code(find_kind(kind, None)[0], sealed.every_options(), sealed.study)]
        )
        if own or (sealed.root / USER_CODE).exists():
            raise InputError(
                f"This study runs its authors' code: {listing(sorted(set(own)))}. Read it under "
                f"{bundle}/data/code/, then pass --trust-code."
            )
    folder = Path(tempfile.mkdtemp(prefix="foldseal-replay-"))
    try:
        replaying.lay_out(sealed, sources, folder)
    except InputError:
        shutil.rmtree(folder)
        raise
    again = (replaying.rescore if score_only else replaying.retrain)(
        sealed, folder, cores or os.cpu_count() or 1
    )

    rows, worst = [], comparison.Distance()
    for subject in sorted({path.parent for path in sealed.root.glob("*/*/*/**/*.parquet")}):
        name = subject.relative_to(sealed.root)
        tables = [
            path.name for path in subject.glob("*.parquet") if not (score_only and path.stem == "trace")
        ]
        gaps = [max(comparison.tables_distance(subject / each, again / name / each) for each in tables)]
        if not score_only and (subject / "model.safetensors").exists():
            gaps.insert(
                0,
                comparison.weights_distance(
                    subject / "model.safetensors", again / name / "model.safetensors"
                ),
            )
        worst = max(worst, *gaps, key=lambda gap: gap.relative)
        rows.append([name, *[""] * (2 - score_only - len(gaps)), *(_apart(gap.absolute) for gap in gaps)])
    print_table([["", *(["scores"] if score_only else ["weights", "scores"])], *rows])

    receipts = [
        Receipt.read(again / name) for name in Results(again).receipts() if name != "seal.receipt.json"
    ]
    repeated = {receipt.instance for receipt in receipts}
    found = comparison.ingredients((each for each in sealed.receipts if each.instance in repeated), receipts)
    _print_sections(found)
    holds = worst.relative <= (_ROUNDING if score_only else 0)
    if score_only:
        print(
            f"\nThe sealed scores {'are' if holds else 'are NOT'} those of the sealed models on this source."
        )
    elif Results(again).bundle().name == sha256.strip().lower():
        print("\nThe replay gave the same bundle, byte for byte.")
    elif holds:
        print("\nThe replay gave the same weights and scores. Its receipts differ, and so does its digest.")
    else:
        _print_sections(
            {
                "estimates": list(
                    comparison.estimates(sealed.summary, Opened.consistent(Results(again).bundle()).summary)
                )
            }
        )
        print(f"\nThe replay differs from the bundle. Its results are kept in {again}")
    if holds:
        shutil.rmtree(folder)
    return int(not holds)


def diff(first: Path, second: Path) -> int:
    """Show how two bundles differ in their settings, code, data and estimates."""
    from foldseal.bundle import comparison
    from foldseal.bundle.opened import Opened
    from foldseal.differences import differences

    old, new = map(Opened.consistent, (first, second))
    sections = {"settings": list(differences(old.study, new.study))} | comparison.ingredients(
        old.receipts, new.receipts
    )
    _print_sections(sections | {"estimates": list(comparison.estimates(old.summary, new.summary))})
    return 0


def _apart(gap: float) -> str:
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
