"""What each document is used for. That follows from its key and the seed, so other documents do not change it."""

from dataclasses import dataclass

import numpy as np

from streamhier.config import Settings
from streamhier.kernels.keys import fold_in
from streamhier.sparse import I32, U8, U64, Bools
from streamhier.store.corpus import Corpus
from streamhier.training.budget import most_held

N_FOLDS = 10
UNLABELLED, LEFT_OUT = N_FOLDS, N_FOLDS + 1  # any other role is a fold. LEFT_OUT is `--holdout`
FEWEST_HELD = 100  # a rule fitted on fewer documents is worse than a fixed one
WANTED_HELD = 3000  # further folds are held out until they have this many documents


def document_draws(corpus: Corpus, seed: int) -> U64:
    """Return a random number for each document. Of those that share a key, the n-th gets the n-th such number."""
    draws = corpus.keys()
    ordered = np.sort(draws)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if len(repeated):
        places = np.flatnonzero(repeated.take(np.searchsorted(repeated, draws), mode="clip") == draws)
        places = places[np.argsort(draws[places], kind="stable")]
        draws[places] += (np.arange(len(places)) - np.searchsorted(draws[places], draws[places])).astype(np.uint64)
    fold_in(draws, np.array([seed], np.uint64))
    return draws


@dataclass(frozen=True)
class Roles:
    """The decision rule is fitted on the held-out documents: each is scored by a fit without its fold.

    They are trained on afterwards, so they are not lost to the model.
    """

    codes: U8  # for each document: its fold, UNLABELLED or LEFT_OUT
    is_held: Bools

    @classmethod
    def of(cls, corpus: Corpus, settings: Settings, holds_out: bool = True) -> "Roles":
        for_holdout, for_folds = document_draws(corpus, settings.seed).view(np.uint32).reshape(-1, 2).T
        is_labelled = corpus.label_counts() > 0
        codes = (for_folds % N_FOLDS).astype(np.uint8)
        if settings.holdout:
            draws = for_holdout[is_labelled]  # however few they are, one is left out and one is trained on
            codes[for_holdout < min(max(settings.holdout * 2**32, int(draws.min()) + 1), int(draws.max()))] = LEFT_OUT
        codes[~is_labelled] = UNLABELLED
        is_held = np.zeros(len(codes), bool)
        n_through_fold = np.cumsum(np.bincount(codes, minlength=N_FOLDS)[:N_FOLDS])
        if holds_out and settings.rule == "calibrated" and n_through_fold[-1] >= FEWEST_HELD:
            held = np.flatnonzero(codes <= min(int(np.searchsorted(n_through_fold, WANTED_HELD)), N_FOLDS - 1))
            is_held[held[np.argsort(for_folds[held], kind="stable")[: most_held(corpus.facts, settings)]]] = True
        return cls(codes, is_held)

    @property
    def is_trained(self) -> Bools:
        return self.codes < N_FOLDS

    @property
    def held(self) -> I32:
        return np.flatnonzero(self.is_held).astype(np.int32)

    @property
    def left_out(self) -> I32:
        return np.flatnonzero(self.codes == LEFT_OUT).astype(np.int32)
