"""Fit the starting rule's weights, and write them to `streamhier/evidence/starting_weights.toml`.

    python -m tools.fit_starting_weights DATA

DATA is the folder of corpora. Small models are trained on cuts of training files, and asked about other cuts. MELO has
no training file, so half of the alternative names are taken out of its vocabularies and serve as texts. So do the
names of half of its narrowest groups, for which any occupation of the group is right.
"""

import argparse
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from streamhier.evidence.starting import NONE, WEIGHTS_FILE, Conditions
from streamhier.prediction.choice import Selection
from streamhier.sparse import Lists, joined, owners_of
from tools.bench.evidence import lines_of
from tools.bench.few_documents import N_POOL, Record, records_in, taxonomy_of, trained

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
N_ASKED, N_NAMES_ASKED = 700, 40  # of each model: texts, and its categories' own names
RIDGES = np.array([3e-4, 3e-4, 5e-4, 5e-4, 3e-4])  # on a weight, and on what each condition adds
NEAR_COPY = 0.8  # a name that is more like another of its concept is an easy text. Few of the texts are such
Table = dict[str, list[float]]
WEIGHED = re.compile(
    r"profiles\..*|trees\.(score|last_edge)|embeddings\.(name_.*|centroid_.*|votes)"
    r"|names\.(coverage|head_coverage|weakest_word|is_exact|is_phrase|earliness|parent|wider_match|closer_match)"
)
PLAIN = "profiles.nearest", "profiles.names", "profiles.has_children", "profiles.is_heading"
ALTERNATIVES, LITERAL = re.compile(r' ; skos:altLabel ((?:"[^"\\]*"@\w+(?:, )?)+)(?= [;.])'), re.compile(r'"[^"]*"@\w+')
BROADER, GROUP = re.compile(r"skos:broader <([^>]*)>"), re.compile(r'<(esco:C\d{4})>.*?skos:prefLabel "([^"]*)"')


class Episode(NamedTuple):
    """What one model says of some texts."""

    title: str
    names: list[str]  # of the inputs
    candidates: Lists
    inputs: np.ndarray
    is_true: np.ndarray
    conditions: np.ndarray  # after a 1


def episode(title: str, model: Any, asked: list[Record]) -> Episode:
    labeller = model._labeller
    taxonomy, ranker = labeller.taxonomy, labeller.ranker_for(Selection())
    leaves = np.setdiff1d(labeller.label_categories, taxonomy.parents)
    for category in np.random.default_rng(0).choice(leaves, N_NAMES_ASKED).tolist():
        asked = [*asked, (taxonomy.name_of(category).replace("_", " "), {taxonomy.ids[category]})]
    documents = labeller.space.documents_of([text for text, _ in asked])
    found, inputs = zip(*ranker.examine(ranker.descend(labeller.rows_of(documents), documents.texts)), strict=True)
    candidates, names = joined(found), labeller.evidence.inputs
    pairs = zip(owners_of(candidates.offsets).tolist(), candidates.items.tolist(), strict=True)
    is_true = np.array([taxonomy.ids[category] in asked[text][1] for text, category in pairs])
    columns = [column for column, name in enumerate(names) if WEIGHED.fullmatch(name)]
    weighed, conditions = [names[column] for column in columns], labeller.evidence.sources["profiles"].conditions
    return Episode(title, weighed, candidates, np.vstack(inputs)[:, columns], is_true, np.array([1, *conditions]))


def cut_vocabulary(path: Path, target: Path) -> list[Record]:
    """Write the vocabulary with half of its alternative names and of its groups' names, and return some others."""
    random, lines, asked, groups, members = np.random.default_rng(0), [], [], {}, defaultdict(set)
    for line in lines_of(path):
        for parent in BROADER.findall(line):
            members[parent].add(line[1 : line.index(">")])
        if (group := GROUP.match(line)) and random.integers(2):
            groups[group[1]], line = group[2], line.replace(f'"{group[2]}"', '"-"')
        if found := ALTERNATIVES.search(line):
            names = random.permutation(LITERAL.findall(found[1])).tolist()
            kept = names[: (len(names) + random.integers(2)) // 2]
            line = line.replace(found[0], f" ; skos:altLabel {', '.join(kept)}" if kept else "")
            asked += [(name.split('"')[1], line) for name in names[len(kept) :]]
        lines.append(line)
    target.write_text("\n".join(lines))
    drawn = (asked[at] for at in random.permutation(len(asked)))
    chosen = list(islice(drawn, N_ASKED // 4))
    unlike = ((name, line) for name, line in drawn if not get_close_matches(name, line.split('"')[1::2], 1, NEAR_COPY))
    of_names = [(name, {line[1 : line.index(">")]}) for name, line in [*chosen, *islice(unlike, N_ASKED // 2)]]
    return of_names + [(name, members[group]) for group, name in groups.items() if members[group]]


def episodes(data: Path, embedding: str | None) -> Iterator[Episode]:
    cases = {  # the numbers of labelled and of unlabelled documents
        "clinc150": [
            (0, 0),
            (0, 12_000),
            (0, 3000),
            (1, 0),
            (4, 0),
            (20, 0),
            (50, 0),
            (90, 0),
            (90, 3000),
            (200, 0),
            (300, 0),
        ],
        "mwpd": [(0, 0), (0, 2000), (1, 0), (4, 0), (10, 0), (40, 0), (90, 1000), (300, 0)],
        "yso-en": [(0, 0), (90, 2000), (300, 0)],
    }  # fmt: skip
    if embedding:
        cases = {"clinc150": [(0, 0), (0, 600), (2, 0), (25, 0), (90, 0), (300, 0)], "mwpd": [(0, 0), (50, 0)]}
    for name, sizes in cases.items():
        records = records_in(data / name, "train")
        for number, (n_labelled, n_texts) in enumerate(sizes):
            labelled, texts = records[400 * number :][:n_labelled], records[:n_texts]
            model = trained(taxonomy_of(data / name), labelled, texts, embedding=embedding)
            asked = records[N_POOL + 250 * number :][: N_ASKED // (2 if embedding else 1)]
            yield episode(f"{name} {n_labelled} {n_texts}", model, asked)
    for name in () if embedding else ("usa-en", "aut-de", "esp-es", "pol-pl", "swe-sv", "nld-nl"):
        with tempfile.TemporaryDirectory() as folder:
            asked = cut_vocabulary(data / "melo" / f"{name}.ttl.xz", path := Path(folder, "cut.ttl"))
            yield episode(name, trained({"hierarchy": path}, ()), asked)


def fitted(gathered: list[Episode], towards: Table) -> Table:
    """Return the weights under which the true candidates, or else none, are likeliest, pulled `towards` others."""
    names, means = gathered[0].names, np.mean([one.inputs.mean(axis=0) for one in gathered], axis=0)
    start = np.array([towards.get(name, [0.0] * len(RIDGES)) for name in names] + [[0.0] * len(RIDGES)])
    parts, n_texts = [], sum(len(one.candidates.offsets) - 1 for one in gathered)
    for one in gathered:
        owners, inputs = owners_of(one.candidates.offsets), np.pad(one.inputs - means, [(0, 0), (0, 1)])
        inputs[:, -1] = -1
        parts.append((owners, inputs, one.is_true / np.bincount(owners, one.is_true).clip(1)[owners], one.conditions))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(start.shape)
        gradient = RIDGES * (weights - start)
        value = (gradient * (weights - start)).sum() / 2
        for owners, inputs, targets, conditions in parts:
            scores = (inputs @ (weights @ conditions).astype(np.float32)).astype(np.float64)
            totals = 1 + np.bincount(owners, odds := np.exp(scores.clip(max=300)))
            value += (np.log(totals).sum() - targets @ scores) / n_texts
            gradient += np.outer((odds / totals[owners] - targets).astype(np.float32) @ inputs / n_texts, conditions)
        return value, gradient.ravel()

    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 200}).x.reshape(start.shape)
    return {NONE: (found[-1] + means @ found[:-1]).tolist()} | dict(zip(names, found[:-1].tolist(), strict=True))


def hedged(table: Table, gathered: list[Episode]) -> Table:
    """Move the weights for vocabularies with many names half way to those of a plain rule.

    Their texts here are names of the same vocabulary, which resemble each other more than a user's texts resemble
    them. So much that the full rule learns from them may not hold, where the nearest name and the centroid do.
    """
    rich = [one for one in gathered if one.conditions[-1] > 0.5 and not one.conditions[1:-1].any()]
    columns, usual = [rich[0].names.index(name) for name in PLAIN], np.mean([one.conditions for one in rich], axis=0)
    plain = fitted([one._replace(names=list(PLAIN), inputs=one.inputs[:, columns]) for one in rich], {})
    shifts = {name: (usual @ plain.get(name, 0 * usual) - usual @ row) / 2 / usual[-1] for name, row in table.items()}
    return {name: [*row[:-1], row[-1] + shifts[name]] for name, row in table.items()}


def write_weights(tables: dict[str, Table]) -> None:
    lines = [
        "# The starting rule's weights, made by tools/fit_starting_weights.py. Each input has its weight without",
        "# documents, and what is added for each unit of: " + ", ".join(Conditions._fields) + ".",
    ]
    for title, table in tables.items():
        lines += ["", f"[{title}]", *(f'"{name}" = {np.round(row, 3).tolist()}' for name, row in table.items())]
    WEIGHTS_FILE.write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    gathered = list(episodes(data, None))
    without = hedged(fitted(gathered, {}), gathered)
    write_weights({"without_encoder": without, "with_encoder": fitted(list(episodes(data, ENCODER)), without)})


if __name__ == "__main__":
    main()
