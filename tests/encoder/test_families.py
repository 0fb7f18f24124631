"""Encoders as their makers ship them: each runs, or is refused before anything large is fetched or read."""

from dataclasses import replace

import numpy as np
import pytest

import streamhier
from streamhier.encoder import hub
from streamhier.encoder.files import find_encoder, recorded_encoder
from streamhier.encoder.hub import CARD, ONNX, PROMPTS, WEIGHTS, HubError
from streamhier.errors import InputError, SettingsError
from streamhier.sparse import Strings
from tests.helpers.encoders import NAME, TEXTS, cosine, linked, opened


def vectors_of(files):
    return opened(files).encode(Strings.of(TEXTS))


def with_weights(files, folder, change):
    from safetensors.numpy import load_file, save_file

    (linked(files, folder) / WEIGHTS).unlink()
    save_file(change(load_file(files.folder / WEIGHTS)), folder / WEIGHTS)
    return folder


def test_a_name_without_its_organisation_is_one_of_sentence_transformers(files):
    assert find_encoder(NAME.partition("/")[2]).record == files.record


def test_an_e5_in_a_folder_gets_its_prefix_from_its_files_or_is_refused(files, tmp_path):
    folder = linked(files, tmp_path / "mine", {"sentence_bert_config.json": {"max_seq_length": 512}})
    (folder / PROMPTS).unlink()
    with pytest.raises(InputError, match=f"may be an E5.*{PROMPTS}"):
        find_encoder(folder)
    (folder / CARD).write_text('# Each input text should start with "query: " or "passage: ".')
    assert (record := find_encoder(folder).record).prefixes == ["query: "] * 2
    (folder / CARD).unlink()
    assert recorded_encoder(record).record.prefixes == ["query: "] * 2
    assert recorded_encoder(replace(record, prefixes=None)).record.prefixes == ["", ""]  # as format 2 encoded its texts
    (folder / PROMPTS).write_text("{}")
    assert find_encoder(folder).record.prefixes == ["", ""]


def test_weights_may_have_a_prefix_and_older_names(files, tmp_path):
    def renamed(weights):
        return {"roberta." + name.replace("Norm.weight", "Norm.gamma"): values for name, values in weights.items()}

    assert (vectors_of(find_encoder(with_weights(files, tmp_path / "a", renamed))) == vectors_of(files)).all()
    with pytest.raises(InputError, match="has no weights named"):
        find_encoder(with_weights(files, tmp_path / "b", lambda weights: {"other": np.zeros(1)}))


def test_a_component_that_dwarfs_the_others_is_refused_before_the_documents_are_read(files, tmp_path):
    def lopsided(weights):
        weights["encoder.layer.5.output.LayerNorm.bias"][7] = 200
        return weights

    with pytest.raises(InputError, match="dwarf the others"):
        streamhier.ingest_data(
            ["a fig"], ["Fruit"], embedding=with_weights(files, tmp_path / "e", lopsided), corpus=tmp_path / "c.zarr"
        )
    assert not (tmp_path / "c.zarr").exists()


def test_another_architecture_is_refused_without_fetching_its_weights(files, tmp_path, monkeypatch):
    folder, asked = linked(files, tmp_path / "commit", {"config.json": files.config | {"model_type": "mpnet"}}), []
    monkeypatch.setattr(hub, "fetched", lambda name, revision, needed, others=(): asked.extend(needed) or folder)
    (folder / WEIGHTS).unlink()
    with pytest.raises(InputError, match=f"the architecture mpnet, and no {ONNX}"):
        find_encoder("some/mpnet")
    assert ONNX in asked and WEIGHTS not in asked


def test_another_architecture_runs_from_its_onnx_file(files, tmp_path):
    try:
        shipped = hub.fetched("Xenova/all-MiniLM-L6-v2", None, (ONNX,))
    except HubError as error:
        pytest.skip(str(error))
    folder = linked(files, tmp_path / "other", {"config.json": files.config | {"model_type": "mpnet"}})
    (folder / "onnx").symlink_to(shipped / "onnx")
    assert min(map(cosine, vectors_of(find_encoder(folder)), vectors_of(files))) > 0.98
    options = {"embedding": folder, "corpus": tmp_path / "corpus.zarr"}
    with pytest.raises(SettingsError, match="has no table"):
        streamhier.ingest_data(["a fig"], ["Fruit"], embedding_mode="table", **options)
    streamhier.ingest_data(["a fig", "a saw"], ["Fruit", "Tools"], **options)
    streamhier.train(options["corpus"], tmp_path / "model.zarr")
    assert streamhier.load_model(tmp_path / "model.zarr").predict("hammer").labels[0] == "Tools"
