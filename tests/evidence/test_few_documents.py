"""Models of a vocabulary alone, and of few documents."""

import csv
import json
import re
import shlex
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import streamhier
from streamhier.config import resolve_settings
from streamhier.errors import InputError, SettingsError
from streamhier.evidence.grams import rows_of, spellings_of
from streamhier.sparse import Strings
from streamhier.store.corpus import Corpus
from streamhier.training.budget import TrainingBudget
from tests.helpers.basics import run_cli, shared_data, write

DOCS = Path(__file__).parents[2] / "docs"
VOCABULARY = """id,parent,name,synonyms,definition
k,,Kitchen,,
g,k,Garlic presses,crusher,
t,k,Teapots,,A vessel in which leaves are steeped
j,,Jewellery,,
n,j,Necklaces,pendant|choker,
r,j,Rings,,
"""


def documents(path, pairs):
    return write(path, "".join(json.dumps({"text": text, "labels": [label]}) + "\n" for text, label in pairs))


def firsts(texts):
    return [one.labels[0] for one in streamhier.load_model("model.zarr").predict(texts, top_k=1)]


@pytest.fixture
def vocabulary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "vocabulary.csv", VOCABULARY)


def test_rows_of_grams_equal_their_twin():
    def twin(text):
        words = [f" {word} " for word in text.split()]
        runs = [word[at : at + n] for word in words for n in (3, 4, 5) for at in range(len(word) - n + 1)]
        counts = Counter(runs + [word for word in words if len(word) > 5])
        values = {gram: 1 + np.log(count) for gram, count in counts.items()}
        return {gram: value / np.linalg.norm(list(values.values())) for gram, value in values.items()}

    texts = ["a banana stand", "", "bandana and banana"]
    rows, dense = rows_of(spellings_of(Strings.of(texts)), np.ones(1 << 20, np.float32)), np.zeros((3, 1 << 20))
    dense[np.repeat(range(3), np.diff(rows.offsets)), rows.features] = rows.values
    expected = [[sum(v * twin(two).get(gram, 0) for gram, v in twin(one).items()) for two in texts] for one in texts]
    np.testing.assert_allclose(dense @ dense.T, expected, atol=1e-6)


@pytest.mark.parametrize("preset", ["default", "best"])
def test_a_vocabulary_alone_predicts_explains_and_updates(vocabulary, preset):
    assert streamhier.ingest(hierarchy=vocabulary).n_documents == 0
    with pytest.warns(streamhier.StreamhierWarning, match="estimates from other vocabularies"):
        streamhier.train(preset=preset)
    texts = ["Stainless steel garlic press", "gold pendant", "vessel for steeping leaves"]
    assert firsts(texts) == ["g", "n", "t"]
    model = streamhier.load_model("model.zarr")
    assert model.predict(texts, top_k=3) == [model.predict([text], top_k=3)[0] for text in texts]
    assert model.explain(texts[0])[0].match.name == "Garlic presses"
    with pytest.raises(SettingsError, match="calibrated"):
        model.predict(texts, min_precision=0.5)
    for command in ("verify", "info"):
        run_cli(command, "model.zarr", cwd=vocabulary.parent)
    summary = streamhier.update(documents(Path("new.jsonl"), [("diamond solitaire", "r")]))
    assert (summary.was_trained_in_full, summary.n_documents) == (True, 1)
    assert firsts(["solitaire", *texts[:2]]) == ["r", "g", "n"]
    assert streamhier.update(undo=True).n_documents == 0


def test_unlabelled_texts_teach_words_that_no_name_has(vocabulary):
    lines = ["porcelain teapot", "teapot of porcelain", "silver necklace", "necklace of silver", "garlic press"]
    summary = streamhier.ingest(hierarchy=vocabulary, unlabelled=write(Path("texts.txt"), "\n".join(lines)))
    assert (summary.n_unlabelled, streamhier.train().n_documents) == (5, 0)
    assert firsts(["porcelain", "silver"]) == ["t", "n"]
    with pytest.raises(InputError, match="label"):
        streamhier.ingest(write(Path("texts.csv"), "id,text\n1,teapot\n"), vocabulary, "other.zarr")


def test_what_cannot_learn_from_names_is_refused(vocabulary):
    with pytest.raises(SettingsError, match="--hierarchy"):
        streamhier.ingest()
    with pytest.raises(InputError, match="no category has a name"):
        streamhier.ingest(hierarchy=write(Path("numbers.txt"), "1 2\n1 3\n"))
    streamhier.ingest(hierarchy=vocabulary)
    for settings in ({"preset": "lshtc3"}, {"holdout": 0.1}):
        with pytest.raises(SettingsError, match="needs labelled documents"):
            streamhier.train(**settings)
    with pytest.raises(streamhier.StreamhierError):
        streamhier.audit("corpus.zarr")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.obo", '[Term]\nid: X:1\nname: teapot\ndef: "A vessel" [source]\n'),
        (
            "v.ttl",
            "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n"
            '<x:1> a s:Concept ; s:prefLabel "teapot" ; s:scopeNote "A vessel" .',
        ),
    ],
)
def test_readers_keep_definitions(tmp_path, name, content):
    streamhier.ingest(hierarchy=write(tmp_path / name, content), corpus=tmp_path / "corpus.zarr")
    assert list(Corpus(tmp_path / "corpus.zarr").taxonomy().definitions) == ["A vessel"]


def test_the_guide_leads_to_a_better_model(tmp_path):
    folder = shutil.copytree(DOCS / "tutorial", tmp_path / "shop")
    commands = re.findall(r"^streamhier (.*)", (DOCS / "starting.md").read_text("utf-8"), re.MULTILINE)
    printed = "".join(run_cli(*shlex.split(command), cwd=folder).stdout for command in commands)
    first, second = map(float, re.findall(r"P@1 +(\S+)", printed))
    assert 0.3 < first < second


@pytest.mark.parametrize("n_copies", [1, 3, 20, 300])
@pytest.mark.parametrize("labels", [["first", "tools"], ["plum jam", "saws"], ["saws", "plums"]])
def test_a_copy_of_a_categorys_documents_gets_that_category(tmp_path, n_copies, labels):
    stores, texts = (tmp_path / "corpus.zarr", tmp_path / "model.zarr"), ["ripe damson", "steel blade"]
    streamhier.ingest_data(texts * n_copies, labels * n_copies, corpus=stores[0])
    streamhier.train(*stores)
    assert [one.labels[0] for one in streamhier.load_model(stores[1]).predict(texts)] == labels


def test_a_vocabulary_alone_is_served(vocabulary):
    from tests.helpers.serving import serving

    streamhier.ingest(hierarchy=vocabulary)
    streamhier.train()
    with serving(vocabulary.parent) as server, server.client() as http:
        response = http.post("/v1/projects/model/suggest", data={"text": "gold pendant", "limit": 1})
    assert [one["label"] for one in response.json()["results"]] == ["Necklaces"]


def test_a_leaf_gets_its_own_name_though_other_categories_have_the_documents(vocabulary):
    taxonomy = shared_data("taxonomies/iab-content-3.1.tsv")
    rows = [row for row in csv.reader(taxonomy.read_text().splitlines()[2:], delimiter="\t") if row[0]]
    parents, uses, random = {row[1] for row in rows}, Counter(row[2] for row in rows), np.random.default_rng(0)
    leaves = random.permutation([(row[2], row[0]) for row in rows if row[0] not in parents and uses[row[2]] == 1])
    words = random.choice([word for row in rows for word in row[2].split()], (300, 6))
    pairs = [(" ".join([name, *own]), label) for (name, label), own in zip([*leaves[:30]] * 10, words, strict=True)]
    streamhier.ingest(documents(Path("train.jsonl"), pairs), taxonomy)
    streamhier.train()
    assert np.mean(firsts(leaves[30:, 0].tolist()) == leaves[30:, 1]) >= 0.9


def test_a_vocabulary_of_200_000_concepts_is_within_a_gigabyte(vocabulary):
    streamhier.ingest(hierarchy=vocabulary)
    facts = replace(Corpus("corpus.zarr").facts, n_categories=200_000, n_edges=200_000)
    assert (
        TrainingBudget(facts, resolve_settings(), 53 * 10**6, 10**9).least_bytes <= 10**9
    )  # five names each take 53 MB
