"""An update stores only the weights that it changes, and they read as if their segments had been written anew."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamhier
from streamhier.kernels.basics.spans import taken_spans
from streamhier.prediction.search import LoadedWeights
from streamhier.sparse import offsets_of, taken
from streamhier.store import arrays
from streamhier.store.model import read_model
from streamhier.store.model_facts import ModelStore
from streamhier.store.patches import cut_at
from streamhier.updating.model import changes, patching


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.tuples(st.integers(0, 99), st.integers(0, 9))))
def test_spans_are_cut_and_taken_as_numpy_does_it(sizes, spans):
    bounds = offsets_of(np.array([*sizes, 120]))
    starts, lengths = np.array(spans, np.int64).reshape(-1, 2).T
    owners, cells, parts, part_lengths = cut_at(bounds, starts, lengths)
    places = [
        (owner, at)
        for owner, start, n in zip(owners, parts, part_lengths, strict=True)
        for at in range(start, start + n)
    ]
    assert places == [(owner, at) for owner, (start, n) in enumerate(spans) for at in range(start, start + n)]
    assert ((bounds[cells] <= parts) & (parts + part_lengths <= bounds[cells + 1])).all()
    items, chosen = np.arange(bounds[-1], dtype=np.int16), starts % len(sizes)
    assert all(map(np.array_equal, taken_spans(bounds, chosen, items), taken((bounds, items), chosen)))


def documents(seed, labels, n_words):
    random = np.random.default_rng(seed)
    words = np.array(labels)[:, None] * 7 + random.integers(n_words, size=(len(labels), 6))
    return [" ".join(f"w{word}" for word in own) for own in words], [f"c{label}" for label in labels]


def weights_of(path):
    model = read_model(ModelStore(path))
    loaded, offsets = LoadedWeights.of(model, 2), model.tasks.offsets
    starts, lengths = np.arange(3, offsets[1] - 9, 40), np.full(len(range(3, offsets[1] - 9, 40)), 9)
    pages = LoadedWeights.empty(lengths.sum())
    model.weights.read_spans(pages.keys, pages.values, offsets, starts, lengths, {})
    assert np.array_equal(pages.keys, loaded.keys[np.add.outer(starts, np.arange(9)).ravel()])
    arrays = loaded.keys, loaded.values, *model.tasks
    return [one.tolist() for one in arrays], sum(one.patch is not None for one in model.weights.segments)


@pytest.mark.parametrize("suffix", ["zarr", "h5"])
def test_patches_read_as_whole_segments_through_updates_undo_and_erasure(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr(changes, "FREE_NONZEROS", 0)
    first = documents(0, list(range(300)) * 6, 40)
    pairs = [(tmp_path / f"{name}-corpus.{suffix}", tmp_path / f"{name}.{suffix}") for name in ("patched", "whole")]
    for stores in pairs:
        streamhier.ingest_data(*first, corpus=stores[0], ids=range(len(first[0])), terms="words")
        streamhier.train(*stores, names=False)

    def after(change):
        change(*pairs[0])
        with monkeypatch.context() as patch:
            patch.setattr(patching, "MOST_PIECES", 0)
            change(*pairs[1])
        (patched, n_patches), (whole, none) = (weights_of(model) for _, model in pairs)
        assert patched == whole and not none
        return n_patches

    for seed, labels in enumerate([[5, 140], [5, 299, 20], [300], [7]], 1):  # with new words, and with a new label
        assert after(partial(streamhier.update_data, *documents(seed, labels, 9000)))
    assert after(partial(streamhier.update, (), undo=True))
    assert not after(partial(streamhier.update, (), remove=["3"], erase=True))
