"""An encoder of which only the tokens' vectors are used."""

import numpy as np
import pytest

import streamhier
from streamhier.encoder.record import TABLE_TOKENS, EncoderChoice
from streamhier.encoder.vectors import TABLE, spelled_tokens, tokens_in
from streamhier.errors import SettingsError, StoreError
from streamhier.store.group import GroupReader
from tests.helpers.basics import write
from tests.helpers.encoders import EXAMPLES, NAME

UNSEEN = {"lemon": "Fruit", "shovel": "Tools", "leopard": "Animals", "clarinet": "Instruments"}


def test_tokens_come_back_as_they_were_spelled():
    texts = [[0, 255, 256, 250_001], [], list(range(TABLE_TOKENS))]
    offsets, items = tokens_in(spelled_tokens(texts))
    assert [one.tolist() for one in np.split(items, offsets[1:-1])] == texts


def test_auto_takes_the_table_for_much_text_that_has_labels():
    sizes = {
        "table": [(1000, 1000, 300_000), (1000, 500_000, 10**7)],
        "full": [(999, 10**6, 10**9), (10**5, 10**5, 10**7)],
    }
    for expected, cases in sizes.items():
        assert [EncoderChoice("full", "table").for_texts(*case) for case in cases] == [expected] * 2
        assert EncoderChoice("full", None).for_texts(*cases[0]) == "full"


def test_a_mode_needs_an_encoder_and_a_known_name():
    for options, cause in (
        ({"embedding_mode": "table"}, "goes with"),
        ({"embedding": NAME, "embedding_mode": "x"}, "one of"),
    ):
        with pytest.raises(SettingsError, match=cause):
            streamhier.ingest_data(["a fig"], ["Fruit"], **options)


def test_the_table_knows_words_that_no_document_has_and_follows_updates(files, tmp_path):
    stores = tmp_path / "corpus.h5", tmp_path / "model.zarr"
    path = write(tmp_path / "train.csv", "text,labels\n" + "".join(f"{text},{label}\n" for text, label in EXAMPLES))
    streamhier.ingest(path, corpus=stores[0], embedding=NAME, embedding_mode="Table")
    assert streamhier.ingest(path, corpus=stores[0], embedding=NAME).was_up_to_date
    with pytest.raises(StoreError, match="another choice of --embedding"):
        streamhier.ingest(path, corpus=stores[0], embedding=NAME, embedding_mode="full")
    streamhier.train(*stores, threads=2, folds=3)
    streamhier.train(stores[0], tmp_path / "alone.zarr", threads=1, folds=3)
    model, alone = map(streamhier.load_model, (stores[1], tmp_path / "alone.zarr"))
    assert model.predict(list(UNSEEN), top_k=4) == alone.predict(list(UNSEEN), top_k=4)
    for word, label in UNSEEN.items():
        meanings = {one: model.explain(word, label=one)[0].meaning["documents"] for one in UNSEEN.values()}
        assert max(meanings, key=meanings.get) == label
    table = GroupReader(stores[0]).records[TABLE]
    assert streamhier.update_data(["a bus", "two vans"], ["Vehicles"] * 2, *stores).has_changed
    assert GroupReader(stores[0]).records[TABLE].has_contents_of(table)
    assert streamhier.load_model(stores[1]).predict("a bus").labels[0] == "Vehicles"
