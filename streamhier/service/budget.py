"""The service's memory, as plain arithmetic. No choice made here changes a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamhier.errors import MemoryLimitError
from streamhier.memory import MB, Limit, format_size
from streamhier.prediction.budget import (
    MIN_BATCH_BYTES,
    PredictionBudget,
    backing_off_bytes,
    loaded_bytes,
    model_bytes,
    thread_bytes,
)
from streamhier.store.model_facts import ModelStore

SERVER_BYTES = 30 * MB  # the web framework, the connections, and the buffers that copy a store
LARGEST_BODY = 10 * MB
BODY_GROWTH = 64  # the most that parsing, predicting and explaining take, for each byte of a body
LARGEST_BODY_SHARE = 0.75  # of the requests' room, so that small requests pass beside a large one
REQUEST_BYTES = 64_000  # what a request takes besides its body
LEAST_REQUEST_ROOM = 32 * MB
REQUEST_SHARE = 1 / 3  # of what the models leave free, which is added to the requests' room
MOST_ANSWER_LABELS = 32_000  # ranked for one request, or for the requests of one batch
ANSWER_LABEL_BYTES = 300  # its JSON, in the copies that building a reply makes
WORKER_BYTES = MIN_BATCH_BYTES + MOST_ANSWER_LABELS * ANSWER_LABEL_BYTES
N_LANGUAGES = 4  # whose names are kept ready to show
INDEX_COPIES = 3  # of the taxonomy's size, for the search index and the paths, and while they are built
NODE_BYTES = 32  # for explanations' tables and the masks of the last few scopes


class ModelPlan(NamedTuple):
    budget: PredictionBudget
    projected_bytes: int


def table_bytes(store: ModelStore) -> int:
    """Return what a served model holds besides its weights and its threads' buffers."""
    names = INDEX_COPIES * store.group.n_bytes("taxonomy/") + N_LANGUAGES * store.group.n_bytes("taxonomy/names/")
    return model_bytes(store) + names + NODE_BYTES * store.facts.n_nodes


@dataclass(frozen=True)
class ServiceBudget:
    n_workers: int
    request_room_bytes: int  # for all requests that have been admitted
    model_room_bytes: int  # for all models, with their workers' buffers

    @classmethod
    def of(cls, stores: Sequence[ModelStore], limit: Limit, n_threads: int) -> "ServiceBudget":
        tables, buffers = sum(map(table_bytes, stores)), sum(map(thread_bytes, stores))
        fixed = SERVER_BYTES + LEAST_REQUEST_ROOM + WORKER_BYTES
        spare = limit.spare(fixed + tables + buffers, "serve these models" if stores[1:] else "serve this model")
        wanted_room = int(LARGEST_BODY * BODY_GROWTH / LARGEST_BODY_SHARE) + MB
        more_room = min(int(spare * REQUEST_SHARE), wanted_room - LEAST_REQUEST_ROOM)
        n_more = min(n_threads - 1, (spare - more_room) // (buffers + WORKER_BYTES))
        model_room = tables + buffers + spare - more_room - n_more * WORKER_BYTES
        return cls(1 + n_more, LEAST_REQUEST_ROOM + more_room, model_room)

    @property
    def largest_body_bytes(self) -> int:
        return min(LARGEST_BODY, int(self.request_room_bytes * LARGEST_BODY_SHARE) // BODY_GROWTH // 1000 * 1000)

    def least_bytes(self, store: ModelStore) -> int:
        """Return what a model takes while its weights stay on the disk."""
        backing_off = backing_off_bytes(store, self.n_workers) if store.facts.inputs is not None else 0
        return table_bytes(store) + backing_off + self.n_workers * thread_bytes(store)

    def plan(self, store: ModelStore, others_bytes: int) -> ModelPlan:
        """Decide whether a model's weights are kept in memory, when the other models take `others_bytes`."""
        room, least = self.model_room_bytes - others_bytes, self.least_bytes(store)
        if least > room:
            raise MemoryLimitError(
                f"{store.group.location} needs {format_size(least - room)} more than the memory limit leaves for it. "
                "Start the service again, perhaps with a larger --mem-limit"
            )
        weights = loaded_bytes(store)
        loads_weights = least + weights <= room
        return ModelPlan(PredictionBudget(1, loads_weights, MIN_BATCH_BYTES), least + loads_weights * weights)
