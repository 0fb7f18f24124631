"""Raw text: its files, its labels and its terms."""

import io
import json
import re
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhier.formats.folding import folded
from streamhier.formats.options import Reading
from streamhier.formats.text import documents_of_texts, words_of_terms
from streamhier.progress import WARNINGS_ONLY
from streamhier.tokeniser import Tokeniser
from tests.helpers.ingesting import Heard, gold_of, read_documents, refusal, rows_in, saved, taxonomy_in

TEXT = Tokeniser.of(terms="words")
TEXTS = ['A "sharp" knife, for bread', "Café crème"]
MEANING = [("k1", ["Knives"]), ("2", ["Pans", "Cups"])]
CSV = 'id,text,labels\nk1,"A ""sharp"" knife, for bread",Knives\n2,Café crème,Pans|Cups\n'
RECORDS = [{"id": id_, "text": text, "labels": labels} for (id_, labels), text in zip(MEANING, TEXTS, strict=True)]


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def documents(path, progress=WARNINGS_ONLY, **reading):
    return rows_in(read_documents([path], Reading(**reading), TEXT, progress, 1 << 20))


def gold(path, taxonomy=None, progress=WARNINGS_ONLY, **reading):
    return list(gold_of([path], Reading(**reading), progress, taxonomy))


def check(path, **reading):
    assert gold(path, **reading) == MEANING
    assert documents(path, **reading) == rows_in([documents_of_texts(TEXTS, TEXT)])


def terms_of(text, settings):
    return {id_: next(iter(words)) for id_, words in words_of_terms(text, settings).items()}


def counted(text, **settings):
    settings = Tokeniser.of(terms="words", **settings)
    spelled = terms_of(text, settings)
    return {spelled[id_]: count for id_, count in rows_in([documents_of_texts(["x", text], settings)])[1].items()}


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.encode("utf-16"),
        CSV.replace("knife, ", "knife\r\n\r\n"),
        'sep=;\nText 1;;\n;;\n ID ;TEXT;Label\nk1;"A sharp knife; for bread";Knives\n;;\n2;Café crème;"Pans; Cups"',
        "labels,x,id,text,\nKnives,,k1,A sharp knife for bread\n\"['Pans', 'Cups']\",,2,Café crème,\n",
        "id, text, labels\nk1, \"A sharp knife, for bread\", Knives\nid,text,labels\n2, Café crème, ['Pans' 'Cups']\n",
        'id\ttext\tlabels\nk1\t"A sharp knife, for bread\tKnives\n2\t"Café" crème\t["Pans", "Cups"]\n',
        'id\tlabels\ttext\nk1\tKnives\t"A sharp\tknife\nfor bread"\n2\tPans;Cups\tCafé crème\n',
        jsonl(*RECORDS),
        jsonl({"Text": ["A sharp knife", "for bread"], "ID": "k1", "labels": "Knives"})
        + '\n{"id": 2, "labels": ["Pans", null, "Cups"], "text": "Café crème \\ud83d", "x": NaN}',
    ],
)
@pytest.mark.parametrize("name", ["documents.csv", "documents"])
def test_spellings_of_one_file(tmp_path, content, name):
    check(saved(tmp_path, content, name))


def test_parquet(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_pylist([{"x": 1} | row for row in RECORDS]), path := tmp_path / "a.parquet", 1)
    check(str(path))
    assert "columns found are 'x', 'id', 'text', 'labels'" in refusal(documents, str(path), text_columns="body")
    assert "truncated or damaged" in refusal(documents, saved(tmp_path, path.read_bytes()[:-20], "cut.parquet"))


def test_flags_name_columns_separator_and_encoding(tmp_path):
    content = "sku,Title,Body,cat\nk1,A sharp knife,for bread,Knives\n2,Café,crème,Pans/Cups\n".encode("cp1252")
    path = saved(tmp_path, content, "a.csv")
    assert "line 3: byte 0xe9 is not UTF-8 text. Name the file's encoding" in refusal(documents, path)
    check(
        path,
        id_column="sku",
        text_columns=("title", "body"),
        labels_column="cat",
        label_separator="/",
        encoding="cp1252",
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "Title\nsku;body;cat\n1;a;b\n",
            "line 2: there is no column 'text'. The columns found are 'sku', 'body', 'cat'",
        ),
        ("id,text,text\n1,a,b\n", "2 columns are called 'text'"),
        (CSV + "3,a, b,c\n", "line 4: the row has 4 cells, but the header has 3"),
        (CSV + "3,a\n", "line 4: the row has 2 cells"),
        (CSV + '3,"a,b\n4,c,d\n', "line 4: a quote"),
        (jsonl(*RECORDS) + '{"text": "a\n', "line 3: invalid JSON"),
        (jsonl(*RECORDS, {"body": "a"}), "line 3: there is no column 'text'. The columns found are 'body'"),
        (jsonl({"id": {"en": "a"}, "text": "a"}), "line 1: the id must be text"),
        (jsonl(*RECORDS) + "[" * 100_000 + "\n", "line 3: invalid JSON"),
        ("10 1:1\n", "the model was trained on raw text"),
    ],
)
def test_broken_files(tmp_path, content, cause):
    assert cause in refusal(documents, saved(tmp_path, content, "a.csv"))


def test_missing_fields_count_as_empty(tmp_path):
    path = saved(
        tmp_path, jsonl({"text": "a"}, {"id": "x", "text": None, "labels": [7]}, {"text": "b", "labels": None})
    )
    assert gold(path) == [(None, []), ("x", ["7"]), (None, [])]
    [batch] = read_documents([path], Reading(), TEXT, WARNINGS_ONLY, 1000)
    assert (list(batch.ids), batch.offsets.tolist()) == (["", "x", ""], [0, 1, 1, 2])


def test_plain_lines_on_standard_input(monkeypatch):
    stream = io.BufferedReader(io.BytesIO("\n\n".join(TEXTS).encode()))
    monkeypatch.setattr(sys, "stdin", stdin := io.TextIOWrapper(stream))
    assert documents("-", heard := Heard()) == rows_in([documents_of_texts([TEXTS[0], "", TEXTS[1]], TEXT)])
    assert "each line is taken as one document" in heard.notes[0]
    assert not stdin.closed


def labels_in(folder, cell, hierarchy=None, progress=WARNINGS_ONLY):
    taxonomy = hierarchy and taxonomy_in(folder, hierarchy)
    return gold(saved(folder, jsonl({"labels": cell})), taxonomy, progress)[0][1]


PATHS = "Home > Pots, pans\nHome > Extras\nGarden > Extras\nGarden > Café\n"
NAMED = "id,parent,name\n1,,Home\n2,,Garden\n3,1,Extras\n4,2,Extras\n"


@pytest.mark.parametrize(
    ("cell", "hierarchy", "labels"),
    [
        ("Home > Pots, pans", PATHS, ["Home > Pots, pans"]),
        ("home>pots, PANS ; Cafe\u0301.", PATHS, ["Home > Pots, pans", "Garden > Café"]),
        ("Home > Extras, Garden > Extras", PATHS, ["Home > Extras", "Garden > Extras"]),
        ("Garden > Extras|home", NAMED, ["4", "1"]),
        ("3.0, 04", NAMED, ["3", "4"]),
        ("3 4", NAMED, ["3", "4"]),
        ("Home > Pots, pans", None, ["Home > Pots, pans"]),
        (["a, b", "c|d"], None, ["a, b", "c|d"]),
        ("a; b|c", None, ["a; b", "c"]),
        ("[draft]", None, ["[draft]"]),
    ],
)
def test_what_a_cell_of_labels_means(tmp_path, cell, hierarchy, labels):
    assert labels_in(tmp_path, cell, hierarchy, heard := Heard()) == labels
    assert not heard.warnings


def test_doubtful_labels_are_never_settled_in_silence(tmp_path):
    assert "line 1: the label 'Extras' could mean" in refusal(labels_in, tmp_path, "Extras", PATHS)
    assert "--label-separator" in refusal(labels_in, tmp_path, "A > B, C > D")
    assert labels_in(tmp_path, "arts, crafts", progress=(heard := Heard())) == ["arts", "crafts"]
    assert "split at commas" in heard.warnings[0]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("The cat's the_CAT, 3D!", {"the": 2, "cat": 2, "s": 1, "3d": 1}),
        ("Straße STRASSE Cafe\u0301 CAFÉ ｃａｆé İz iz", {"strasse": 2, "café": 3, "iz": 2}),
        ("हिन्दी भाषा 한국어 🙂", {"हिन्दी": 1, "भाषा": 1, "한국어": 1}),
        ("東京都、usb𠮷", {"東": 1, "京": 1, "都": 1, "東京": 1, "京都": 1, "usb": 1, "𠮷": 1}),
        ("ที่นา", {"ที่": 1, "น": 1, "า": 1, "ที่น": 1, "นา": 1}),
        ("hy\xadphen\u200bhyphen", {"hyphen": 2}),
        ("", {}),
    ],
)
def test_terms(text, terms):
    assert counted(text) == terms


def test_word_pairs_keep_their_order_and_stay_within_a_document():
    assert counted("a b a  b", word_pairs=True) == {"a": 2, "b": 2, "a b": 2, "b a": 1}


@given(st.text("abéЖж1 ,_\n"))
def test_terms_are_those_of_a_regular_expression(text):
    assert counted(text) == Counter(re.findall(r"[^\W_]+", text.lower()))


@given(st.text("aé東ะั\u200d\U000e0100\ud800ﷺ .𠮷"))
def test_any_text_fits_the_room_for_its_terms(text):
    assert all(term.strip() for term in terms_of(text, Tokeniser.of(True, terms="words")).values())
    assert documents_of_texts([text], Tokeniser.of(True, terms="words")).values.sum() <= len(folded(text))


def test_feature_ids_never_change():
    """Models hold these ids, so another hash needs another tokeniser."""
    expected = {4189959681345654454: "café", 4587178994733073385: "東", 3346633861513520286: "café 東"}
    assert terms_of("café 東", Tokeniser.of(True, terms="words")) == expected
