"""Reading, parsing and writing at the same time."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from streamhier.formats.batch import Piece
from streamhier.formats.budget import DOCUMENT_GROWTH, ReadingBudget
from streamhier.formats.documents import PIECE_BYTES

Parsed = TypeVar("Parsed")

THREAD_BYTES = 9 * PIECE_BYTES // 4  # of input in flight: two pieces, which each end at the end of a line


def run_pieces(
    pieces: Iterable[Piece],
    parse: Callable[[Piece], Parsed],
    write: Callable[[Parsed], None],
    n_threads: int,
    budget: ReadingBudget,
) -> None:
    """Read in this thread, parse on a pool, and write in input order on one more thread."""
    waiting: deque[tuple[int, Future[None]]] = deque()
    most_bytes = THREAD_BYTES * max(
        2, min(2 * n_threads + 2, budget.free_bytes() // (4 * DOCUMENT_GROWTH * THREAD_BYTES))
    )

    def write_parsed(parsing: Future[Parsed], previous: Future[None] | None) -> None:
        if previous is None or previous.exception() is None:
            write(parsing.result())

    with ThreadPoolExecutor(n_threads) as parsers, ThreadPoolExecutor(1) as writer:
        for piece in pieces:
            budget.room().for_document(max(most_bytes, piece.n_bytes))
            if n_threads == 1:
                write(parse(piece))
                continue
            while waiting and sum(n_bytes for n_bytes, _ in waiting) + piece.n_bytes > most_bytes:
                waiting.popleft()[1].result()
            previous = waiting[-1][1] if waiting else None
            waiting.append((piece.n_bytes, writer.submit(write_parsed, parsers.submit(parse, piece), previous)))
        for _, writing in waiting:
            writing.result()
    budget.release("longest document")
    budget.release("reader")
