"""The feature space, as an update extends it."""

import numpy as np

from streamhier.config import resolve_settings
from streamhier.features.space import FeatureSpace, idf_of


def test_extending_keeps_what_is_known_and_weighs_what_is_new_or_back():
    settings = resolve_settings()
    old = FeatureSpace.fit(None, np.array([7, 8, 9], np.uint64), np.array([0, 5, 2], np.int32), 10, settings)
    new = old.extended(np.array([7, 8, 9, 3, 4], np.uint64), np.array([4, 9, 0, 1, 0], np.int32), 20, settings)
    assert new.ids.tolist() == [8, 9, 7, 3]
    assert new.idf.tolist() == [*old.idf[:2], *idf_of(np.array([4, 1]), 20, settings)]
    assert old.idf[2] == 0
