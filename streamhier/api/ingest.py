"""Making a corpus, from files or from data in memory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from typing import Any

from streamhier.api.arguments import StrPath, paths_of, scratch_folder
from streamhier.encoder.record import EncoderChoice
from streamhier.encoder.run import chosen_encoder, finish_encoding
from streamhier.errors import InputError, SettingsError, StoreError
from streamhier.formats.budget import ReadingBudget
from streamhier.formats.frames import plain_data
from streamhier.formats.matrices import is_matrix
from streamhier.formats.options import TEXT_FLAGS, Reading
from streamhier.ingestion.inputs import Inputs
from streamhier.ingestion.target import Target
from streamhier.kernels.cache import compile_imported
from streamhier.memory import Limit, resolve_threads
from streamhier.permissions import Audience
from streamhier.progress import WARNINGS_ONLY, Progress
from streamhier.store.corpus import Corpus
from streamhier.store.location import Location
from streamhier.store.replace import finished_store, sole_writer
from streamhier.tokeniser import Tokeniser


@dataclass(frozen=True)
class IngestSummary:
    """What a corpus holds, and what ingest had to settle."""

    n_documents: int
    n_features: int
    n_nonzeros: int
    n_categories: int
    n_edges: int
    n_leaves: int  # categories that label a document
    n_unlabelled: int  # documents
    n_featureless: int  # documents
    n_unknown_labels: int  # distinct labels that the hierarchy lacks
    n_cycle_edges: int  # edges that training drops
    n_dropped_features: int  # rare terms beyond `max_features`
    was_up_to_date: bool  # whether the corpus was there already, from the same inputs
    n_null_labels: int = 0  # labels or last steps such as nan, which were taken as missing
    n_moved_labels: int = 0  # uses of deprecated categories, which count for their successors
    n_lost_labels: int = 0  # uses of deprecated categories that have no successor
    n_repunctuated_labels: int = 0  # distinct labels such as I219 that were matched to a code such as I21.9
    understood: tuple[str, ...] = field(default=(), compare=False)  # lines that show how the files were read


def summary_of(facts: dict[str, Any], was_up_to_date: bool = False) -> IngestSummary:
    known: dict[str, Any] = facts | {"was_up_to_date": was_up_to_date}
    return IngestSummary(**{one.name: known[one.name] for one in fields(IngestSummary) if one.name in known})


def in_the_way(location: Location, reason: str = "") -> StoreError:
    return StoreError(f"{location} exists already{reason}. Pass --overwrite to replace it, or choose another path")


def check_made_from(corpus: Corpus, fingerprint: str | None, encoder: EncoderChoice | None) -> None:
    """Refuse a corpus that these inputs did not make, or that is damaged."""
    with closing(corpus):
        if fingerprint is None or corpus.facts.fingerprint != fingerprint:
            raise in_the_way(corpus.group.location, ", made from other inputs or options" if fingerprint else "")
        stored = corpus.facts.embedding
        if not (encoder.includes(stored) if encoder and stored else encoder is stored):
            raise in_the_way(corpus.group.location, ", made with another choice of --embedding")
        try:
            corpus.group.verify()
        except StoreError as error:
            raise StoreError(f"{error}. To replace it, pass --overwrite") from None


def ingest(
    paths: StrPath | Sequence[StrPath] = (),
    hierarchy: StrPath | None = None,
    corpus: StrPath = "corpus.zarr",
    *,
    names: StrPath | None = None,
    unlabelled: StrPath | Sequence[StrPath] = (),
    language: str | None = None,
    reading: Reading | None = None,
    terms: str | None = None,
    word_pairs: bool = False,
    max_features: int | None = None,
    embedding: StrPath | None = None,
    embedding_mode: str | None = None,
    mem_limit: str | int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    scratch_dir: StrPath | None = None,
    dry_run: bool = False,
    progress: Progress = WARNINGS_ONLY,
) -> IngestSummary:
    """Read files of labelled documents and a taxonomy into a corpus. The arguments are those of the command.

    A dry run writes nothing. Its summary has only `understood`, and the categories and edges of the taxonomy's files.
    """
    limit, n_threads, location = Limit.resolve(mem_limit, progress), resolve_threads(threads), Location.of(corpus)
    limit.spare(0, "ingest")
    files, texts = paths_of(paths), tuple(paths_of(unlabelled))
    hierarchy_path, names_path = (None if path is None else os.fspath(path) for path in (hierarchy, names))
    tokeniser = Tokeniser.of(word_pairs, max_features, terms)
    sets_terms = bool(terms or word_pairs or max_features)
    inputs = Inputs(files, hierarchy_path, names_path, reading or Reading(), tokeniser, language, sets_terms, texts)
    if dry_run:
        from streamhier.ingestion.files import preview_files

        compile_imported(limit, progress)
        seen = preview_files(inputs, ReadingBudget(limit), progress)
        return summary_of({one.name: 0 for one in fields(IngestSummary)} | seen)
    encoder = chosen_encoder(embedding, embedding_mode, limit, progress)
    fingerprint = inputs.fingerprint()
    with sole_writer(location):
        found = finished_store(location, "corpus", overwrite)
        if found is not None and not overwrite:
            check_made_from(Corpus(location), fingerprint, encoder)
            found.close()
            return summary_of(found.facts, was_up_to_date=not finish_encoding(location, limit, n_threads, progress))
        if found is not None:
            found.close()  # an open reader would keep the old corpus on disk
        from streamhier.ingestion.files import ingest_files

        compile_imported(limit, progress)
        scratch = scratch_folder(scratch_dir, location)
        audience = Audience.of_files([*files, *texts, hierarchy_path, names_path])
        target = Target(location, limit, n_threads, scratch, progress, fingerprint, encoder, audience, inputs.files)
        facts = ingest_files(inputs, target)
        finish_encoding(location, limit, n_threads, progress)
        return summary_of(facts)


def ingest_data(
    documents: Any,
    labels: Iterable[Any],
    hierarchy: StrPath | Iterable[tuple[Any, Any]] | None = None,
    corpus: StrPath = "corpus.zarr",
    *,
    ids: Iterable[Any] | None = None,
    sample_weight: Iterable[float] | None = None,
    names: Mapping[Any, str] | None = None,
    reading: Reading | None = None,
    terms: str | None = None,
    word_pairs: bool = False,
    max_features: int | None = None,
    embedding: StrPath | None = None,
    embedding_mode: str | None = None,
    mem_limit: str | int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    scratch_dir: StrPath | None = None,
    progress: Progress = WARNINGS_ONLY,
) -> IngestSummary:
    """Make a corpus from an iterable of texts, or from a sparse or dense matrix with one row a document.

    `labels` has a label or a list of labels for each document, or is an indicator matrix, whose columns are the labels
    0, 1 and so on. `hierarchy` is (parent, child) pairs, or a file. `ids` has an id for each document, by which an
    update can replace or remove it. `sample_weight` has a weight for each: 2 counts as two copies. The limit does not
    count the memory that the caller holds.
    """
    limit, n_threads, location = Limit.resolve(mem_limit, progress), resolve_threads(threads), Location.of(corpus)
    limit.spare(0, "ingest")
    tokeniser = Tokeniser.of(word_pairs, max_features, terms)
    reading = reading or Reading()
    tokeniser = replace(tokeniser, fields=reading.fields)
    documents, labels, ids, sample_weight = plain_data(documents, labels, ids, sample_weight, reading)
    if isinstance(documents, str | bytes | os.PathLike):
        raise InputError("the documents are a single string. Pass a list of texts, or call ingest to read files")
    if is_matrix(documents) and (terms or word_pairs or max_features):
        raise SettingsError(f"{TEXT_FLAGS} are for raw text, but the documents are a matrix")
    pairs = os.fspath(hierarchy) if isinstance(hierarchy, os.PathLike) else hierarchy
    encoder = chosen_encoder(embedding, embedding_mode, limit, progress)
    with sole_writer(location):
        if (found := finished_store(location, "corpus", overwrite)) is not None:
            found.close()
            if not overwrite:
                raise in_the_way(location)
        from streamhier.ingestion.arrays import ingest_arrays

        compile_imported(limit, progress)
        scratch = scratch_folder(scratch_dir, location)
        target = Target(location, limit, n_threads, scratch, progress, None, encoder, Audience.of_files([pairs]))
        facts = ingest_arrays(documents, labels, pairs, names or {}, tokeniser, target, reading, ids, sample_weight)
        finish_encoding(location, limit, n_threads, progress)
        return summary_of(facts)
