"""Stores of every format version, as `tools/make_samples.py` wrote them then, still open whole."""

import shutil

import pytest

import streamhier
from streamhier.api.verify import verify
from streamhier.store.group import FORMAT_VERSION
from tests.support import ROOT, read_jsonl
from tools.make_samples import MODELS


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_old_models_predict_as_they_did_and_old_corpora_train(version, tmp_path):
    shutil.unpack_archive(ROOT / f"tests/stores/format-{version}.zip", tmp_path)
    for name, (corpus, _, shard) in MODELS.items():
        assert verify(tmp_path / "models" / name)[0] == "model"
        streamhier.predict(tmp_path / shard, tmp_path / "models" / name, tmp_path / "now.jsonl")
        for now, then in zip(read_jsonl(tmp_path / "now.jsonl"), read_jsonl(tmp_path / f"{name}.jsonl"), strict=True):
            assert now == then | {"scores": pytest.approx(then["scores"], abs=1e-4)}
        assert verify(tmp_path / "corpora" / corpus)[0] == "corpus"
        assert streamhier.train(tmp_path / "corpora" / corpus, tmp_path / f"new-{name}").n_weights > 0
