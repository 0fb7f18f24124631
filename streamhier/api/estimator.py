"""The scikit-learn estimator."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from streamhier.api.ingest import ingest_data
from streamhier.api.model import Model, SelectionKeywords, load_model
from streamhier.api.targets import Targets, lists_of
from streamhier.api.train import train
from streamhier.config import resolve_settings
from streamhier.formats.categories import Categories
from streamhier.formats.cells import name_of
from streamhier.formats.matching import Matcher
from streamhier.prediction.choice import Selection
from streamhier.progress import Progress

StrPath = str | os.PathLike[str]


class Warner(Progress):
    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)


class Portable:
    """A model and the bytes of its HDF5 store, which are all that a copy of it needs."""

    def __init__(self, content: bytes, mem_limit: str | int | None, n_jobs: int | None) -> None:
        self.content, self.mem_limit, self.n_jobs = content, mem_limit, n_jobs
        with tempfile.NamedTemporaryFile(prefix="streamhier-", suffix=".h5") as file:  # it stays readable while open
            file.write(content)
            file.flush()
            self.model = load_model(file.name, mem_limit=mem_limit, threads=effective_n_jobs(n_jobs))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Portable, (self.content, self.mem_limit, self.n_jobs)


def columns_for(model: Model, targets: Targets) -> np.ndarray:
    """The class of each of the model's labels. Ingest matched the classes to the hierarchy, as it does any label."""
    matcher = Matcher(Categories.of(model._labeller.taxonomy, ">"))
    classes, columns = targets.classes.tolist(), dict[str, int]()
    for column in np.unique(targets.indicator.indices).tolist():
        name = name_of(classes[column], "a label")
        if not name:
            raise ValueError(f"the label {classes[column]!r} is empty")
        if (first := columns.setdefault(matcher.meaning(name), column)) != column:
            raise ValueError(f"the labels {classes[first]!r} and {classes[column]!r} mean the same category")
    return np.array([columns[str(label)] for label in model.labels])


class HierarchicalClassifier(ClassifierMixin, BaseEstimator):
    """A linear SVM on each edge of a taxonomy, for one label or several for each document.

    `y` is a label for each document, a list of labels for each, or a dense or sparse indicator matrix.
    `predict` answers in the same form.

    Parameters
    ----------
    hierarchy : (parent, child) pairs or a taxonomy file. Without one, a tree over the labels is learned.
    classes : the labels of an indicator matrix's columns, such as `MultiLabelBinarizer.classes_`; by default 0, 1, ...
    preset : as for `streamhier train`.
    C : the cost of a margin error; by default the preset's.
    weighting : "none" takes X as it is, and "tfidf" takes it as counts.
    settings : a mapping of further settings, as in a config file.
    top_k, threshold : which labels `predict` gives where there may be several. By default the model's rule decides.
    mem_limit, scratch_dir : as for `streamhier train`. The limit does not count X and y.
    n_jobs : threads. None is one, and -1 one for each core.
    random_state : the seed; by default the preset's.

    Attributes
    ----------
    classes_ : the labels, in the order of the columns of `predict_scores`.
    """

    def __init__(
        self,
        hierarchy: StrPath | Iterable[tuple[Any, Any]] | None = None,
        *,
        classes: Sequence[Any] | np.ndarray | None = None,
        preset: str = "default",
        C: float | None = None,
        weighting: str = "none",
        settings: Mapping[str, Any] | None = None,
        top_k: int | None = None,
        threshold: float | None = None,
        mem_limit: str | int | None = None,
        scratch_dir: StrPath | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hierarchy, self.classes = hierarchy, classes
        self.preset, self.C, self.weighting, self.settings = preset, C, weighting, settings
        self.top_k, self.threshold = top_k, threshold
        self.mem_limit, self.scratch_dir, self.n_jobs, self.random_state = mem_limit, scratch_dir, n_jobs, random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train on X, dense or sparse, of shape (n_documents, n_features)."""
        settings = self._settings()
        Selection(self.top_k, self.threshold)  # refused now, not after training
        if isinstance(self.hierarchy, Iterator):  # such as zip(parents, children), which one fit would use up
            self.hierarchy = list(self.hierarchy)
            if not self.hierarchy:
                raise ValueError("the hierarchy is an iterator that is used up. Pass a list of pairs")
        rows, targets = self._rows(X, reset=True), Targets.of(y, self.classes)
        check_consistent_length(rows, targets.indicator)
        shared: dict[str, Any] = {"mem_limit": self.mem_limit, "threads": effective_n_jobs(self.n_jobs)}
        with tempfile.TemporaryDirectory(prefix="streamhier-", dir=self.scratch_dir) as folder:
            corpus, model = Path(folder, "corpus.h5"), Path(folder, "model.h5")
            ingest_data(rows, targets.label_lists(), self.hierarchy, corpus, progress=Warner(), **shared)
            train(corpus, model, progress=Warner(), **shared, **settings)
            portable = Portable(model.read_bytes(), self.mem_limit, self.n_jobs)
        self._columns, self._portable = columns_for(portable.model, targets), portable
        self.classes_, self._form, self._dtype = targets.classes, targets.form, targets.indicator.dtype
        return self

    def predict(self, X: Any) -> Any:
        """Each document's labels, in the form that `y` had. Lists have the best label first."""
        check_is_fitted(self, "classes_")
        if self._form == "single":
            return self.classes_[self._scores(X, {"top_k": 1}).indices]
        scores = self._scores(X, {"top_k": self.top_k, "threshold": self.threshold})
        if self._form == "lists":
            return list(lists_of(scores, self.classes_))
        indicator = sparse.csr_array((np.ones(scores.nnz, self._dtype), scores.indices, scores.indptr), scores.shape)
        return indicator if self._form == "sparse" else indicator.toarray()

    def predict_scores(self, X: Any, top_k: int = 10) -> sparse.csr_array:
        """The scores of each document's `top_k` best labels, in a sparse array of shape (n_documents, n_classes)."""
        check_is_fitted(self, "classes_")
        return self._scores(X, {"top_k": top_k})

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of documents that get exactly their labels."""
        check_is_fitted(self, "classes_")
        if self._form != "lists":
            return float(super().score(X, y, sample_weight))
        is_right = [set(given) == set(true) for given, true in zip(self.predict(X), y, strict=True)]
        return float(np.average(is_right, weights=sample_weight))

    def _settings(self) -> dict[str, Any]:
        seed = self.random_state
        if not (seed is None or isinstance(seed, Integral)):
            seed = check_random_state(seed).randint(2**31 - 1)
        own: dict[str, Any] = {"preset": self.preset, "c": self.C, "weighting": self.weighting, "seed": seed}
        further = dict(self.settings or {})
        for name in further:
            if name.lower() in own:
                parameter = {"c": "C", "seed": "random_state"}.get(name.lower(), name.lower())
                raise ValueError(f"settings cannot hold {name!r}: use the parameter {parameter}")
        return resolve_settings(**own, **further).model_dump()

    def _rows(self, X: Any, reset: bool) -> sparse.csr_array:
        return sparse.csr_array(validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=reset))

    def _scores(self, X: Any, selection: SelectionKeywords) -> sparse.csr_array:
        found = self._portable.model.predict_scores(self._rows(X, reset=False), **selection)
        shape = found.shape[0], len(self.classes_)
        scores = sparse.csr_array((found.data, self._columns[found.indices], found.indptr), shape)
        scores.sort_indices()
        return scores
