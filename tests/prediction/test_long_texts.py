"""Texts that are far longer than those which the model learned from."""

import json

import pytest

import streamhier
from streamhier.prediction.long_texts import pieces_of
from streamhier.prediction.ranker import Ranker
from tests.helpers.basics import read_jsonl, write
from tests.helpers.serving import TUTORIAL, train_on, tutorial_texts

TENTS = "Outdoors > Camping > Tents"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return train_on(tmp_path_factory.mktemp("long"), TUTORIAL / "train.csv")


def test_pieces_hold_the_whole_text_and_end_between_words_if_there_are_any():
    text = " ".join(tutorial_texts())
    pieces = list(pieces_of(text.replace(" ", " \n"), 50))
    assert "".join(pieces) == text
    assert all(25 < len(piece) <= 50 and piece[-1] == " " for piece in pieces[:-1])
    assert list(map(len, pieces_of("刀" * 120, 50))) == [50, 50, 20]


def test_a_long_text_is_ranked_alike_in_any_batch_and_leaves_short_ones_as_they_were(path):
    model, whole = streamhier.load_model(path), streamhier.load_model(path)
    whole._labeller.long_texts = None
    short = tutorial_texts()
    report = " ".join(f"{text} A dome tent that sleeps two, with poles and pegs." for text in short * 2)
    texts = [short[0], report, short[1], " " * 9000, report[::-1], short[2]]
    found, before = model.predict(texts, top_k=5), whole.predict(texts, top_k=5)
    assert found == [model.predict(text, top_k=5) for text in texts]
    assert [found[place] for place in (0, 2, 5)] == [before[place] for place in (0, 2, 5)]
    assert found[1].labels[0] == TENTS
    assert found[1].scores != before[1].scores
    assert all(new.scores[0] <= old.scores[0] for new, old in zip(found, before, strict=True))
    assert [(one.label, one.score) for one in model.explain(report, top_k=5)] == list(
        zip(found[1].labels, found[1].scores, strict=True)
    )


def test_the_pieces_of_a_few_long_texts_share_their_files_search(path, tmp_path, monkeypatch):
    short, searches, rank = tutorial_texts(), [], Ranker.rank
    texts = [short[0], " ".join(short * 3), short[1], " " * 3000, " ".join(short[::-1] * 3)]
    expected = streamhier.load_model(path).predict(texts, top_k=3)
    monkeypatch.setattr(Ranker, "rank", lambda *given: searches.append(len(given[2])) or rank(*given))
    shard = write(tmp_path / "texts.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in texts))
    streamhier.predict(shard, path, out=tmp_path / "out.jsonl", top_k=3, threads=1)
    assert len(searches) == 1 and searches[0] > 50
    for row, one in zip(read_jsonl(tmp_path / "out.jsonl"), expected, strict=True):
        assert row["labels"] == one.labels and row["scores"] == pytest.approx(one.scores, abs=1e-4)
