"""The default terms of raw text, against a plain twin and as a user meets them."""

import math
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamhier
from streamhier.formats.folding import FoldedTexts, folded
from streamhier.formats.text import documents_of_texts, find_terms, words_of_terms
from streamhier.kernels.formats import subwords as kernel
from streamhier.tokeniser import Tokeniser
from tests.helpers.basics import read_jsonl, run_cli, write

TEXT = Tokeniser.of()


def twin(text, word_pairs=False):
    """The counts of a text's terms, by their spelling, for scripts with spaces."""
    counts, n_letters, last = Counter(), 0, None
    for place, found in enumerate(re.finditer(r"[^\W_]+", text := text.strip().lower()), 1):
        word, is_opening = found.group(), n_letters < kernel.OPENING
        weight = min(1, math.sqrt(kernel.FULL_WORDS / place))
        weight *= kernel.LATER_LINES if re.search(r"[^\W_].*\n", text[: found.start()]) else 1
        weight = max(weight, kernel.LOWEST_WEIGHT)
        counts[word[: kernel.STEM]] += weight
        if len(word) > kernel.STEM:
            counts[word] += weight * kernel.WORD_WEIGHT
        if last and (is_opening or word_pairs):
            counts[last, word] += weight * kernel.PAIR_WEIGHT
        edged = f"<{word[: kernel.MOST_LETTERS]}>"
        for start in range(len(edged) - kernel.GRAM + 1) if is_opening and len(edged) > kernel.GRAM else ():
            counts["#" + edged[start : start + kernel.GRAM]] += weight * kernel.GRAM_WEIGHT
        n_letters, last = n_letters + len(edged) - 2, word
    return counts


def ids_of(text):
    return set(documents_of_texts([text], TEXT).features.tolist())


@given(st.lists(st.text("aabéЖ1  ,\n", max_size=50), max_size=12).map("".join), st.booleans())
def test_counts_are_those_of_the_twin(text, word_pairs):
    documents = documents_of_texts(["Another\ntext", text], Tokeniser(word_pairs=word_pairs, respells=False))
    counts = documents.values[documents.offsets[1] :]
    np.testing.assert_allclose(np.sort(counts), sorted(twin(text, word_pairs).values()), rtol=1e-5)


@given(st.text("aé東한ั\u200d\ud800ﷺ .", max_size=300), st.booleans())
def test_any_text_fits_the_room_for_its_terms(text, word_pairs):
    n_bytes = len(folded(text))
    assert find_terms(FoldedTexts.of([folded(text)]), Tokeniser.of(word_pairs)).offsets[1] <= n_bytes + 2 * min(
        n_bytes, kernel.OPENING
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Pflanze", "Pflanzenschutz"),
        ("Schutz", "Pflanzenschutz"),
        ("talo", "taloissamme"),
        ("библиотека", "библиотеками"),
        ("학교", "학교에서는"),
        ("東京", "東京都"),
    ],
)
def test_forms_of_a_word_share_terms(one, other):
    assert ids_of(one) & ids_of(other)
    assert not ids_of(one) & ids_of("unrelated words")


def test_terms_lead_back_to_whole_words():
    found = words_of_terms("Pflanzen, Pflan\xadzenschutz 東京", TEXT)
    assert set(found) == ids_of("Pflanzen, Pflanzenschutz 東京")
    assert {word for words in found.values() for word in words} == {"pflanzen", "pflanzenschutz", "東", "京", "東京"}
    assert found[ids_of("pflan").intersection(ids_of("x " * 200 + "pflanze")).pop()] == {
        "pflanzen": 0.5,
        "pflanzenschutz": 0.5,
    }
    assert all(sum(words.values()) == pytest.approx(1) for words in found.values())


@pytest.mark.parametrize(("respells", "total"), [(False, 109.596), (True, 110.03125)])
def test_ids_and_counts_never_change(respells, total):
    """Models hold these ids and were trained on these counts, so others need another tokeniser."""
    documents = documents_of_texts(["Cafés in 東京\n" + "한국어 and much more " * 80], Tokeniser(respells=respells))
    assert (len(documents.features), int(documents.features.sum())) == (36, 17596532128249316082)
    assert documents.values.sum() == pytest.approx(total, rel=1e-5)


def test_the_end_of_a_book_counts(tmp_path):
    words = [f"w{number:04}" for number in range(3000)]
    topics = {"sea": "herring trawler harbour", "farm": "barley tractor meadow"}
    random = np.random.default_rng(0)
    labels = list(topics) * 30
    others = np.repeat(random.choice(words, (30, 4)), 2, axis=0)  # so that the filler speaks for neither label
    texts = [" ".join([*own, random.choice(topics[label].split())]) for own, label in zip(others, labels, strict=True)]
    streamhier.ingest_data(texts, labels, corpus=tmp_path / "corpus.zarr")
    streamhier.train(tmp_path / "corpus.zarr", tmp_path / "model.zarr")
    filler = " ".join(random.choice(words, 20_000))
    books = [f"{filler} {(topic + ' ') * 40}" for topic in topics.values()]
    predictions = streamhier.load_model(tmp_path / "model.zarr").predict(books, top_k=1)
    assert [prediction.labels[0] for prediction in predictions] == list(topics)


@pytest.mark.parametrize(("flags", "is_told_apart"), [((), True), (("--terms", "words"), False)])
def test_an_unseen_inflection_gets_its_label_unless_the_terms_are_words(tmp_path, flags, is_told_apart):
    write(tmp_path / "train.csv", "text,labels\n" + "kalastus,1\nmetsästys,2\n" * 10)
    write(tmp_path / "test.csv", "text\nkalastuksesta\nmetsästyksestä\n")
    config = write(
        tmp_path / "trees.toml", "names = false\n"
    )  # a small model's profiles have letter grams of their own
    for command in (
        ("ingest", "train.csv", *flags),
        ("train", "--config", config),
        ("predict", "test.csv", "--top-k", 1),
    ):
        run_cli(*command, cwd=tmp_path)
    labels = [str(row["labels"][0]) for row in read_jsonl(tmp_path / "predictions.jsonl")]
    assert (labels == ["1", "2"]) == is_told_apart
