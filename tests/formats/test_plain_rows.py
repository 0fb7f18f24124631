"""Blocks of plain rows give what each format's own reader gives, whatever stands between them."""

import csv
import io
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhier.errors import InputError
from streamhier.formats import file_rows, folding, source
from streamhier.formats.batch import PlainRows
from streamhier.formats.budget import ReadingBudget
from streamhier.formats.documents import DocumentFiles
from streamhier.formats.labels import LabelReader
from streamhier.formats.options import Reading
from streamhier.formats.taxonomies import read_categories
from streamhier.memory import Limit
from streamhier.progress import Gathered
from streamhier.sparse import Strings

ODD_TEXTS = ['a "b"', '"a', "x\ny", "", " ", "\u3000", "a\tb", "😀 ä", "\\", "text", "\x01", "a,b", " a ", '""']
ODD_LABELS = [
    "",
    "nan",
    "A b",
    "a;b",
    "a, b",
    "R&amp;D",
    "['a', 'b']",
    "<http://x/1>",
    "x > y",
    " a ",
    "7",
    "(a",
    "ä|",
    "{a|b}",
]
ODD_VALUES = [None, 7, -7, 1.5, True, ["a", 3], [None], {"uri": "u"}, [], "\ud800", 10**30]
DAMAGE = ['"', "\n", ",", "\t", "}", "\\", " ", "\n\n", "<"]


def file_of(kind, rng):
    def odd(usual, *others):
        return rng.choice(rng.choice(others)) if rng.random() < 0.02 else usual

    def labels():
        return [odd(f"L{rng.randrange(9)}", ODD_LABELS) for _ in range(rng.randint(1, 3))]

    rows = [(odd(f"d{n}", ["", " x", "é", "id"]), odd(f"word {n} café", ODD_TEXTS), labels()) for n in range(300)]
    if kind == "annif":
        return "".join(f"{text}\t{' '.join(f'<http://x/{one}>' for one in own)}\n" for _, text, own in rows)
    if kind == "jsonl":
        objects = (
            {
                "id": odd(id_, ODD_VALUES[:5]),
                "text": odd(text, ODD_VALUES[:7]),
                "labels": odd(own, ODD_VALUES, ODD_LABELS),
            }
            for id_, text, own in rows
        )
        return "".join(
            json.dumps(one | odd({}, [{"x": 1}]), ensure_ascii=rng.random() < 0.5 or "\ud800" in one.values()) + "\n"
            for one in objects
        )
    csv.writer(out := io.StringIO(), delimiter=kind).writerows(
        [("id", "text", "labels"), *((a, b, "|".join(c)) for a, b, c in rows)]
    )
    return out.getvalue()


def read(path, block_length, has_labels):
    reader = LabelReader(
        read_categories(None, None, Reading(), ReadingBudget(Limit(10**9))), None, progress := Gathered()
    )
    rows, n_plain = [], 0
    try:
        with DocumentFiles(
            [str(path)], Reading(), progress, labels=(lambda _: reader) if has_labels else None
        ) as files:
            for one in files.rows_or_blocks("", None, block_length):
                if isinstance(one, PlainRows):
                    spans = zip(one.label_offsets, one.label_offsets[1:], strict=False)
                    rows += zip(
                        one.ids, one.texts, (list(one.labels[start:stop]) for start, stop in spans), strict=True
                    )
                    n_plain += len(one.ids)
                else:
                    rows.append((one.id or "", one.text.encode(errors="replace").decode(), one.labels))
    except InputError as error:
        return str(error), n_plain
    return (rows, reader.tallies, progress.as_json()), n_plain


@pytest.mark.parametrize("kind", ["jsonl", ",", ";", "\t", "annif"])
def test_both_ways_give_the_same_rows_findings_and_errors(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(source, "LINES_LENGTH", 200)
    monkeypatch.setattr(source, "HEAD_LENGTH", 400)
    monkeypatch.setattr(file_rows, "SAMPLE_RECORDS", 3)
    n_plain = 0
    for seed in range(60):
        rng, path = random.Random(seed), tmp_path / "file"
        content = file_of(kind, rng)
        at = rng.randrange(500, len(content))
        path.write_text(content[:at] + rng.choice(DAMAGE) * (seed % 2) + content[at:], newline="")
        (slow, _), (quick, n_rows) = (read(path, length, seed % 5 > 0) for length in (0, 300))
        assert quick == slow, seed
        n_plain += n_rows
    assert n_plain > 3000


@given(
    st.lists(st.text(st.one_of(st.characters(codec="utf-8", max_codepoint=0x3200), st.sampled_from("AİßΣ한漢ｶﾞﬁ😀"))))
)
def test_the_kernel_folds_as_unicode_does(texts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folding, "MANY_BYTES", 0)
        found = folding.folded_texts(Strings.of(texts))
    assert [text.encode() for text in Strings(found.bounds, found.data)] == list(map(folding.folded, texts))


def test_every_tabled_character_folds_alike_after_letters_that_it_might_join(monkeypatch):
    monkeypatch.setattr(folding, "MANY_BYTES", 0)
    texts = [f"{before}{chr(number)}x" for number in range(0x80, folding.N_TABLED) for before in "eİか가ெ"]
    found = folding.folded_texts(Strings.of(texts))
    assert [text.encode() for text in Strings(found.bounds, found.data)] == list(map(folding.folded, texts))
