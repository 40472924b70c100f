"""Text cells: normalization for comparison, and escaping against formula injection."""

import unicodedata

R_MISSING_VALUE = "NA"

_FORMULA_PREFIXES = tuple("=+-@\t\r\n'")


def normalize_name(text: str) -> str:
    """Return `text` in a form that ignores letter case, spacing, underscores and Unicode composition.

    Pools store their column names in this form, so it must not change.
    """
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def escape_text(text: str) -> str:
    """Prefix `text` with an apostrophe if it would otherwise be read as a formula."""
    return "'" + text if text.lstrip(" ").startswith(_FORMULA_PREFIXES) else text


def unescape_text(cell: str) -> str:
    """Invert `escape_text`."""
    return cell[1:] if cell.startswith("'") and escape_text(cell[1:]) == cell else cell


def escape_note(note: str) -> str:
    """Like `escape_text`, but also escape a note that would be read as R's missing value."""
    return "'" + note if note == R_MISSING_VALUE else escape_text(note)


def unescape_note(cell: str) -> str | None:
    """Invert `escape_note`. Return None for an empty cell or R's missing value."""
    if cell in {"", R_MISSING_VALUE}:
        return None
    return R_MISSING_VALUE if cell == "'" + R_MISSING_VALUE else unescape_text(cell)


def quote_cell(cell: str) -> str:
    """Return the start of `cell`, quoted and with control characters escaped, for an error message."""
    return repr(str(cell[:40]))
