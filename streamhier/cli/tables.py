"""Results on stdout, as aligned text or as JSON."""

import json
from collections.abc import Mapping, Sequence

from streamhier.evaluation.names import MEASURES


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_measures(measures: Mapping[str, float], as_json: bool) -> None:
    if as_json:
        print(json.dumps(measures))
    else:
        print_table([(name, f"{measures[key]:.4f}", meaning) for key, (name, meaning) in MEASURES.items()])
