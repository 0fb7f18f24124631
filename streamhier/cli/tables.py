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
        known = (key for key in MEASURES if key in measures)  # an older model stores fewer
        print_table([(MEASURES[key][0], f"{measures[key]:.4f}", MEASURES[key][1]) for key in known])
