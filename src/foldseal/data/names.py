"""When two ids or column names are the same to a reader."""

import unicodedata


def spelling(name: str) -> str:
    """Without what a reader would not see: case, spacing, and control or zero-width characters."""
    spaced = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))
