"""Results on stdout, as aligned text or as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from streamhier.evaluation.comparison_text import SIDES, category_rows, change_lines, difference_rows
from streamhier.evaluation.names import MEASURES


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_measures(measures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(measures))
    elif against := measures.get("against"):
        print_table(difference_rows(measures, against))
        print("", *change_lines(against), sep="\n")
        for side in filter(against.get, SIDES):
            print()
            print_table(category_rows(against, side))
    else:
        known = (key for key in MEASURES if key in measures)  # an older model stores fewer
        print_table([(MEASURES[key][0], f"{measures[key]:.4f}", MEASURES[key][1]) for key in known])
