"""Line breaks inside quoted cells, for readers that go line by line. A span with a tab in it is two stray quotes."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

OPENS_QUOTE = re.compile(r'(?:^|[\t,;|])"(?:[^"\t]|"")*+$')
CLOSES_QUOTE = re.compile(r'(?:[^"\t]|"")*+(?:"(?:[\t,;|]|$)|$)')
TALLEST_ROW = 200  # lines


def whole_rows(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The numbered lines, with those joined that a line break inside a quoted cell divides."""
    rest, ahead = iter(lines), deque[tuple[int, str]]()
    for first in rest:
        if '"' not in first[1]:
            yield first
            continue
        ahead.append(first)
        while ahead:
            number, line = ahead.popleft()
            while line.count('"') % 2 and OPENS_QUOTE.search(line):
                ahead.extend(islice(rest, max(0, TALLEST_ROW - len(ahead))))
                last = next((at for at, (_, later) in enumerate(ahead) if '"' in later.replace('""', "")), None)
                if last is None or not all(CLOSES_QUOTE.match(later) for _, later in islice(ahead, last + 1)):
                    break
                line = " ".join([line, *(ahead.popleft()[1] for _ in range(last + 1))])
            yield number, line
