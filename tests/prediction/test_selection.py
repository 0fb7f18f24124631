import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhier.errors import SettingsError
from streamhier.prediction.choice import Cut, Selection
from streamhier.prediction.pruning import cut_short, pruned
from tests.helpers.basics import ranking_of

SCORES = st.sampled_from([0.0, 1e-9, 0.25, 0.2500001, 0.5, 0.75, 1.0]) | st.floats(0, 1, width=32)
DOCUMENTS = st.lists(st.lists(SCORES, min_size=1, max_size=5), min_size=1, max_size=6)


def ranked(documents):
    return ranking_of([dict(enumerate(sorted(scores, reverse=True))) for scores in documents])


@given(st.lists(DOCUMENTS, min_size=1, max_size=3), st.sampled_from([1, 1.5, 2, 3.25, 9]))
def test_global_pruning_takes_one_threshold_for_all_shards_and_drops_ties(shards, mean):
    kept = list(pruned(map(ranked, shards), Cut(None, 0, mean), None))
    documents = [np.sort(np.float32(scores))[::-1] for shard in shards for scores in shard]
    runners_up = sorted((score for scores in documents for score in scores[1:]), reverse=True)
    n_allowed = int((mean - 1) * len(documents))
    theta = runners_up[n_allowed] if n_allowed < len(runners_up) else -1
    expected = [1 + np.count_nonzero(scores[1:] > theta) for scores in documents]
    assert np.concatenate([np.diff(ranking.offsets) for ranking in kept]).tolist() == expected


@pytest.mark.parametrize(
    ("cut", "counts"),
    [(Cut(2), [2, 2]), (Cut(None, 0.5), [3, 1]), (Cut(2, 0.5), [2, 1]), (Cut(None, 0.5, at_least=0), [3, 0])],
)
def test_a_cut_keeps_what_its_flags_say(cut, counts):
    assert np.diff(cut_short(ranked([[0.9, 0.6, 0.5, 0.1], [0.2, 0.1]]), cut).offsets).tolist() == counts


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"top_k": 0}, "--top-k must be from 1"),
        ({"threshold": float("nan")}, "--threshold must be from 0 to 1"),
        ({"mean_labels": 0.5}, "--mean-labels must be from 1"),
        ({"threshold": 0.5, "min_precision": 0.9}, "give one of them"),
        ({"optimize": "accuracy"}, "micro-f1, macro-f1, example-f1"),
    ],
)
def test_impossible_selections_are_refused(flags, message):
    with pytest.raises(SettingsError, match=message):
        Selection(**flags)
