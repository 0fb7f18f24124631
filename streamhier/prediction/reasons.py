"""What the sources of evidence besides the trees say about one document's labels, in the user's words."""

import numpy as np

from streamhier.evidence.centroids import Centroids
from streamhier.evidence.embeddings import Embeddings
from streamhier.evidence.names import NameMatches
from streamhier.evidence.neighbours import Neighbours
from streamhier.evidence.relatives import Relatives
from streamhier.evidence.source import Queries
from streamhier.hierarchy.names import HIDDEN
from streamhier.prediction.predictor import Predictor
from streamhier.prediction.results import NameMatch, Neighbour

N_SHOWN = 5  # neighbours, and related labels


class Reasons:
    """Each method answers for one category, with nothing if the model does not weigh that kind of evidence."""

    def __init__(self, predictor: Predictor, batch: Queries) -> None:
        self.taxonomy, self.batch = predictor.taxonomy, batch
        self.sources = predictor.evidence.sources if predictor.evidence.network else {}
        encoded = self.sources.get("embeddings")
        self.queries = encoded.queries_of(batch) if isinstance(encoded, Embeddings) else None

    def match(self, category: int) -> NameMatch | None:
        source, texts = self.sources.get("names"), self.batch.texts
        if not isinstance(source, NameMatches) or texts is None:
            return None
        found, names = source.match(texts, category, self.batch.zeros), self.taxonomy.all_names
        if found is None:
            return None
        is_shown = found.place >= 0 and names.kinds[found.place] != HIDDEN
        name = names.texts[found.place] if is_shown else self.taxonomy.name_of(category)
        return NameMatch(name, found.words, found.start + 1, found.coverage)

    def neighbours(self, category: int) -> list[Neighbour]:
        source = self.sources.get("neighbours")
        if not isinstance(source, Neighbours):
            return []
        voters = source.voters(self.batch.rows, category, self.batch.zeros)[:N_SHOWN]
        return [Neighbour(source.ids[one] or None, int(source.documents[one]) + 1, cosine) for one, cosine in voters]

    def likeness(self, category: int) -> float | None:
        source = self.sources.get("centroids")
        return source.cosine(self.batch.rows, category) if isinstance(source, Centroids) else None

    def meaning(self, category: int) -> dict[str, float]:
        source = self.sources.get("embeddings")
        return source.likeness(self.queries, category) if isinstance(source, Embeddings) and self.queries else {}

    def related(self, category: int) -> list[str]:
        source = self.sources.get("relatives")
        if not isinstance(source, Relatives):
            return []
        given = source.given_to(category, self.batch.merged)
        order = np.argsort(-given, kind="stable")[: min(N_SHOWN, np.count_nonzero(given))]
        return [self.taxonomy.name_of(other) for other in self.batch.merged.nodes[0, order].tolist()]
