"""When two ids or column names are the same to a reader."""

import unicodedata


def spelling(name: str) -> str:
    """Without what a reader would not see: case, spacing, and control or zero-width characters."""
    spaced = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))


def id_spelling(name: str) -> str:
    """Also without the `.0` that a spreadsheet or a data frame gives a whole number."""
    plain = spelling(name)
    return plain[:-2] if plain.endswith(".0") and plain[:-2].lstrip("-").isdigit() else plain
