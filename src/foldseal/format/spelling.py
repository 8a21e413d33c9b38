"""When two ids or column names are the same to a reader."""

import re
import unicodedata

_WHOLE = re.compile(r"(-?\d+)(\.0+|,00?)")


def spelling(name: str) -> str:
    """Without what a reader would not see: case, spacing, and control or zero-width characters."""
    spaced = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))


def id_spelling(name: str) -> str:
    """Also without the `.0` or `,00` that a spreadsheet or a data frame gives a whole number."""
    plain = spelling(name)
    return whole[1] if plain.endswith("0") and (whole := _WHOLE.fullmatch(plain)) else plain
