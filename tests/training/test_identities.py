"""Roles, seeds and fingerprints follow from keys, and not from where a thing stands."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamhier.api.ingest import ingest
from streamhier.config import resolve_settings
from streamhier.kernels.basics.keys import digest_spans, digest_upward, fold_in, sum_documents
from streamhier.scratch import ScratchFile
from streamhier.sparse import offsets_of
from streamhier.store.corpus import Corpus
from streamhier.training.documents.roles import LEFT_OUT, Roles
from tests.helpers.basics import H, T, lists_of, write
from tests.helpers.corpora import context_of

ODD = np.uint64(0x9E3779B97F4A7C15)


def mixed(words):
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> 31)


@given(st.integers(0, 10**6))
def test_the_kernels_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    keys, others = random.integers(2**64, size=(2, 9), dtype=np.uint64)
    folded = keys.copy()
    fold_in(folded, others)
    np.testing.assert_array_equal(folded, mixed(keys * ODD + others + ODD))

    offsets = offsets_of(random.choice([0, 1, 3, 20_000], 6))
    documents = random.integers(9, size=offsets[-1], dtype=np.int32)
    with ScratchFile(None) as file:
        file.append(documents)
        sums = sum_documents(file.descriptor, offsets, keys)
    assert sums.tolist() == [keys[part].sum() for part in np.split(documents, offsets[1:-1])]

    digests = keys[:4].copy()
    digest_upward(lists_of([[1, 2], [2, 3], [], []]), np.array([3, 2, 1, 0], np.int32), digests)
    middle = keys[1:2] + mixed(keys[2:4] + ODD).sum()
    assert digests[0] == (keys[:1] + mixed(middle + ODD) + mixed(keys[2:3] + ODD))[0]

    found = digest_spans(np.array([4, 7], np.int32), np.array([0, 1]), np.array([2, 1]), keys)
    assert found.tolist() == [mixed(mixed(keys[4:5]) * ODD + keys[7:8])[0], 0]


def corpus_of(folder, name, lines, hierarchy=H):
    ingest(write(folder / "train.txt", lines), write(folder / "hierarchy.txt", hierarchy), folder / name)
    return Corpus(folder / name)


def test_more_documents_before_or_after_change_no_role(tmp_path):
    lines, settings = "".join(f"{10 + n % 3} {n}:1\n" for n in range(900)) + T, resolve_settings(holdout=0.2)
    first = Roles.of(corpus_of(tmp_path, "a", lines), settings, 10_000).codes
    second = Roles.of(corpus_of(tmp_path, "b", "11 5:7\n" + lines + T + "12 5:9\n"), settings, 10_000).codes
    np.testing.assert_array_equal(second[1:961], first)
    assert 150 < np.count_nonzero(first == LEFT_OUT) < 235
    assert len(set(first[900::3])) == 1  # copies of one document share a role


def test_a_new_branch_changes_only_the_tasks_above_it(tmp_path):
    def tasks(corpus):
        settings, ids = resolve_settings("lshtc3"), corpus.taxonomy().ids
        context = context_of(corpus, settings)
        nodes = zip(context.plan.nodes.tolist(), context.fingerprints.tolist(), strict=True)
        return {ids[context.forest.categories[node]]: (context.seed_of(node, 0), mark) for node, mark in nodes}

    before = tasks(corpus_of(tmp_path, "a", T))
    after = tasks(corpus_of(tmp_path, "b", "0 9:1\n" + T, H + "3 0\n"))
    assert after["2"] == before["2"]
    assert after["1"][0] == before["1"][0]
    assert after["1"][1] != before["1"][1]
