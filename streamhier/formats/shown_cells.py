"""A workbook's cell as the spreadsheet shows it. A code such as 0101 or 345.10 is often a number with a format."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any

TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.')  # quoted text, a colour or locale, an escape or padding, a sign
DIGITS = ("0", "#", "?")
ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


@lru_cache(256)
def parts_of(number_format: str) -> tuple[list[str], list[str]] | None:
    """The tokens before and after the point, or None for a format that shows no plain number."""
    tokens = TOKEN.findall(number_format)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    if not {*tokens} & {*DIGITS} or {*tokens} & {"E", "e", "/", "%"}:
        return None
    point = tokens.index(".") if "." in tokens else len(tokens)
    return tokens[:point], tokens[point + 1 :]


def literal(token: str) -> str:
    return token[1:-1] if token[0] == '"' else token[1:] if token[0] == "\\" else "" if token[0] in "[_*," else token


def filled(tokens: list[str], digits: str) -> list[str]:
    """The tokens with their places filled in order. The last place takes all the digits that are left."""
    shown, n_places = [], sum(token in DIGITS for token in tokens)
    for token in tokens:
        if token in DIGITS:
            n_places -= 1
            shown.append((digits[:1] if n_places else digits[::-1]) or "0" * (token == "0"))
            digits = digits[1:]
        else:
            shown.append(literal(token))
    return shown


def shown_number(value: float, number_format: str) -> str:
    """Marks between thousands are left out, since no code has them."""
    parts = parts_of(number_format)
    if parts is None or value < 0:
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    before, after = parts
    n_decimals = sum(token in DIGITS for token in after)
    rounded = Decimal(repr(value)).quantize(Decimal(10) ** -n_decimals, context=ROUNDING)
    whole, _, fraction = f"{rounded:f}".partition(".")
    decimals = "".join(filled(after, fraction.rstrip("0")))
    return "".join(filled(before[::-1], whole.lstrip("0")[::-1])[::-1]) + "." * decimals[:1].isdigit() + decimals


def shown_value(value: Any, number_format: str) -> str:
    """A cell that does not hold text. Dates are written year first."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return shown_number(value, number_format)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)
