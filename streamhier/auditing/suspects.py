"""The file of suspect documents."""

import json
import re
from typing import IO, Any

import numpy as np

from streamhier.auditing.doubts import NONE, Doubts
from streamhier.features.identity import corpus_hashes
from streamhier.formats.own_files import SCORE, STRING, VALUES
from streamhier.formats.source import InputFile
from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.review.records import Records
from streamhier.scratch import ScratchFile
from streamhier.sparse import I32, Bools, is_in_sorted
from streamhier.store.corpus import Corpus, CorpusReader

VALUE = rf"(?:{STRING}|{SCORE}|null)"
LINE = re.compile(
    rf'\{{"id": {VALUE}, "text": {STRING}, "labels": \[{VALUES}\], "doubted": {VALUE}, "suggested": {VALUE}, '
    rf'"score": {SCORE}, "reason": {STRING}, "row": \d+\}}\n'
)


def is_suspects(file: InputFile) -> bool:
    return all(map(LINE.fullmatch, file.ended_lines()))


def suspects_among(corpus: Corpus, doubts: Doubts) -> I32:
    """Return the suspect documents, the most suspect first, but for those on which a person has decided."""
    suspects = np.flatnonzero(doubts.scores > 0).astype(np.int32)
    if len(decided := Records(corpus.group).keys):
        suspects = suspects[~is_in_sorted(corpus_hashes(corpus, "keys")[suspects], np.sort(decided))]
    return suspects[np.argsort(-doubts.scores[suspects], kind="stable")]


def reason_of(doubted: str | None, suggested: str | None, is_in_conflict: bool) -> str:
    if doubted is None:
        reason = f"Documents like this one also have “{suggested}”."
    elif suggested is None:
        reason = f"It is unlike the other documents that have “{doubted}”."
    else:
        reason = f"Documents like this one have “{suggested}” rather than “{doubted}”."
    return reason + " A copy of its text has other labels." * is_in_conflict


def write_suspects(
    file: IO[bytes],
    corpus: Corpus,
    taxonomy: Taxonomy,
    listed: I32,
    doubts: Doubts,
    is_in_conflict: Bools,
    scratch: ScratchFile,
) -> None:
    """Write a line for each listed document. They are read in the corpus's order, and wait in the scratch file."""
    reader, spans = CorpusReader(corpus), np.empty((len(listed), 2), np.int64)

    def fields_of(row: int) -> dict[str, Any]:
        pair = int(doubts.doubted[row]), int(doubts.suggested[row])
        doubted, suggested = (None if one == NONE else taxonomy.label_of(one) for one in pair)
        names = [None if one == NONE else taxonomy.name_of(one) for one in pair]
        return {
            "id": reader.ids(row, row + 1)[0] or None,
            "text": reader.texts(row, row + 1)[0],
            "labels": [taxonomy.label_of(one) for one in reader.labels(row, row + 1).items],
            "doubted": doubted,
            "suggested": suggested,
            "score": round(float(doubts.scores[row]), 4),
            "reason": reason_of(names[0], names[1], bool(is_in_conflict[row])),
            "row": row + 1,
        }

    for place in np.argsort(listed):
        line = json.dumps(fields_of(int(listed[place])), ensure_ascii=False).encode() + b"\n"
        spans[place] = scratch.append(np.frombuffer(line, np.uint8)), len(line)
    for start, length in spans.tolist():
        file.writelines(scratch.pieces(start, start + length))
