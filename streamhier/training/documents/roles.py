"""What each document is used for. That follows from the seed and its key or, for a copy, its original's key."""

from dataclasses import dataclass

import numpy as np

from streamhier.config import Settings
from streamhier.features.identity import corpus_hashes
from streamhier.kernels.basics.keys import fold_in
from streamhier.kernels.basics.table import build_slots, find_places
from streamhier.sparse import I32, U8, U64, Bools, distinct
from streamhier.store.corpus import Corpus

N_FOLDS = 10  # at most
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


def originals_of(corpus: Corpus, is_labelled: Bools) -> I32:
    """Return for each document the first that has its words. One without labels is no copy of one with some."""
    hashes = corpus_hashes(corpus, "word_hashes")
    hashes += ~is_labelled
    backwards = hashes[::-1].copy()  # of equal hashes, the table finds the last
    return np.int32(len(hashes) - 1) - find_places(build_slots(backwards, len(hashes)), backwards, hashes)


@dataclass(frozen=True)
class Roles:
    """The decision rule is fitted on the held-out documents: each is scored by a fit without its fold.

    They are trained on afterwards, so they are not lost to the model. Copies of a text share its role, and only the
    first is scored, so that no score comes from a fit that saw the text, and no text counts twice.
    """

    codes: U8  # for each document: its fold, UNLABELLED or LEFT_OUT
    is_held: Bools
    is_copy: Bools  # of an earlier document

    @classmethod
    def of(cls, corpus: Corpus, settings: Settings, most_held: int) -> "Roles":
        is_labelled = corpus.label_counts() > 0
        originals = originals_of(corpus, is_labelled)
        is_copy = originals != np.arange(len(originals), dtype=np.int32)
        for_holdout, for_folds = document_draws(corpus, settings.seed)[originals].view(np.uint32).reshape(-1, 2).T
        codes = (for_folds % settings.folds).astype(np.uint8)
        if settings.holdout:
            draws = for_holdout[is_labelled]  # however few they are, one is left out and one is trained on
            codes[for_holdout < min(max(settings.holdout * 2**32, int(draws.min()) + 1), int(draws.max()))] = LEFT_OUT
        codes[~is_labelled] = UNLABELLED
        is_held = np.zeros(len(codes), bool)
        n_through_fold = np.cumsum(np.bincount(codes[~is_copy], minlength=N_FOLDS)[:N_FOLDS])
        if most_held and n_through_fold[-1] >= FEWEST_HELD:
            last_fold = min(int(np.searchsorted(n_through_fold, WANTED_HELD)), N_FOLDS - 1)
            held = np.flatnonzero((codes <= last_fold) & ~is_copy)
            is_held[held[np.argsort(for_folds[held], kind="stable")[:most_held]]] = True
        return cls(codes, is_held[originals], is_copy)

    @classmethod
    def for_update(cls, corpus: Corpus, settings: Settings) -> "Roles":
        """Return roles with nobody held out. Folds and copies then matter only to `--holdout`."""
        if settings.holdout:
            return cls.of(corpus, settings, 0)
        codes = np.where(corpus.label_counts() > 0, np.uint8(0), np.uint8(UNLABELLED))
        return cls(codes, *np.zeros((2, len(codes)), bool))

    @property
    def is_trained(self) -> Bools:
        return self.codes < N_FOLDS

    @property
    def held(self) -> I32:
        """The held-out documents that are scored."""
        return self.originals_among(self.is_held)

    def originals_among(self, is_marked: Bools) -> I32:
        return np.flatnonzero(is_marked & ~self.is_copy).astype(np.int32)

    @property
    def repeats(self) -> I32:
        """The copies, but for those left out."""
        return np.flatnonzero(self.is_copy & (self.codes != LEFT_OUT)).astype(np.int32)

    @property
    def left_out(self) -> I32:
        return np.flatnonzero(self.codes == LEFT_OUT).astype(np.int32)


def trained_hashes(corpus: Corpus, roles: Roles) -> U64:
    """Return the distinct hashes of the training documents' words, ascending."""
    return distinct(corpus_hashes(corpus, "word_hashes")[roles.is_trained])
