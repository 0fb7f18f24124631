"""No score comes from a fit that saw the text, however often a catalogue holds it."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamhier
from streamhier.api.analyze import analyze
from streamhier.config import resolve_settings
from streamhier.formats.folding import folded_texts
from streamhier.store.corpus import Corpus
from streamhier.training.documents.roles import Roles
from tests.helpers.basics import shared_data, write
from tests.helpers.corpora import random_corpus
from tools.bench.precision import FORMS, precisions_of

WORDS = st.lists(st.sampled_from(["pan", "Pan", "lid", "käse", "m8", "7", "40", "1998", "2024", "3000"]), max_size=6)


def twin(text):
    """What `hash_words` tells apart."""
    words = [word for word in text.casefold().split() if not word.isdigit()]
    numbers = [word for word in text.split() if word.isdigit() and not re.fullmatch(r"[12]\d{3}", word)]
    return sorted(words + numbers * (len(words) < 4))


@given(st.lists(WORDS, min_size=2, max_size=30))
def test_texts_share_a_hash_just_when_they_share_their_words(documents):
    texts = [" ".join(words) for words in documents]
    hashes = folded_texts(text.replace(" ", ", ") + "." * (n % 2) for n, text in enumerate(texts)).word_hashes()
    assert [[one == other for one in hashes] for other in hashes] == [
        [twin(a) == twin(b) for a in texts] for b in texts
    ]


def test_copies_share_a_role_whatever_their_ids_and_only_one_is_scored(tmp_path):
    titles = [f"Annual report of agency{n}" for n in range(400)]
    texts = [*(f"{title}, 1998" for title in titles), *(f"{title.upper()} (2004)" for title in titles)]
    streamhier.ingest_data(texts, ["a", "b"] * 400, corpus=tmp_path / "corpus.h5", ids=range(800))
    roles = Roles.of(Corpus(tmp_path / "corpus.h5"), resolve_settings(holdout=0.2), 10_000)
    assert np.array_equal(roles.codes[:400], roles.codes[400:]) and len(set(roles.codes)) == 11
    assert np.array_equal(roles.is_held[:400], roles.is_held[400:]) and 0 < roles.held.max() < 400


def test_doubling_a_corpus_flatters_neither_holdout_nor_analyze(tmp_path):
    once = random_corpus(tmp_path, n_documents=1500, n_leaves=200)
    doubled = write(tmp_path / "twice.txt", (tmp_path / "train.txt").read_text() * 2)
    streamhier.ingest(doubled, tmp_path / "hierarchy.txt", twice := tmp_path / "twice.zarr")
    plain, copied = (streamhier.train(one, f"{one}.h5", holdout=0.3).holdout["p@1"] for one in (once, twice))
    assert 0.6 < copied < plain + 0.02 < 0.9
    plain, copied = (analyze(one, c=c)[-1]["micro_f1"] for one, c in ((once, 2), (twice, 1)))  # the same objective
    assert 0.3 < copied < plain + 0.03 < 0.9


def test_a_holdout_of_one_text_is_refused(tmp_path):
    streamhier.ingest_data(["a pan"] * 30, ["a", "b"] * 15, corpus=tmp_path / "corpus.h5")
    with pytest.raises(streamhier.SettingsError, match="--holdout needs two distinct"):
        streamhier.train(tmp_path / "corpus.h5", tmp_path / "model.h5", holdout=0.2)


@pytest.mark.parametrize(
    ("corpus", "form", "slack", "highest"),
    [
        ("mwpd", FORMS[1], 0.015, 0.95),
        ("wiki-small", FORMS[1], 0.015, 0.95),
        ("clinc150", FORMS[2], 0.015, 0.95),
        ("gpo-marc", FORMS[0], 0.02, 0.9),
    ],
)
def test_a_promised_precision_holds_on_real_catalogues(tmp_path, corpus, form, slack, highest):
    kept = {asked: found for asked, found in precisions_of(shared_data(corpus), form, tmp_path).items() if found}
    assert 0.8 in kept
    assert [asked for asked, (precision, _) in kept.items() if precision < asked - slack and asked <= highest] == []
