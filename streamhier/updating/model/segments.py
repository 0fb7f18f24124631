"""Putting the segments of an updated model together, from kept, adjusted and newly solved tasks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from streamhier.progress import Progress
from streamhier.sparse import I64
from streamhier.store.location import Location
from streamhier.store.patches import Segment
from streamhier.store.segments import SegmentWriter, has_segment, open_segment, writing_segment
from streamhier.store.weights import Readers, first_tasks_of
from streamhier.training.context import Context
from streamhier.training.documents.rows import Pool
from streamhier.training.solving.nodes import Workspace
from streamhier.updating.model.adjust import adjusted, damped
from streamhier.updating.model.arrivals import Passages
from streamhier.updating.model.changes import TaskChanges
from streamhier.updating.model.patching import PatchedSegment, PatchTooLarge, StoredTasks, WholeSegment


@dataclass(frozen=True)
class Assembly:
    """Each old segment gives a new one, unless all of its tasks are kept."""

    context: Context
    changes: TaskChanges
    old: StoredTasks
    solved: StoredTasks
    solved_places: I64  # for each task, its place among the solved ones
    pool: Pool | None  # the documents that tasks are adjusted to
    passages: Passages | None
    erases: bool  # then nothing may stay of weights that were replaced, now or by an earlier patch

    def segments(self, work: Location, n_threads: int, progress: Progress) -> list[Segment]:
        changes, firsts = self.changes, first_tasks_of(self.old.segments)
        bounds = [0, *np.searchsorted(changes.near, firsts[1:]).tolist(), len(changes.near)]

        def segment_for(place: int, tasks: range) -> Segment:
            self.context.check_running()
            old, n_features = self.old.segments[place], len(self.context.space)
            is_kept = not (changes.is_solved[tasks].any() or changes.is_adjusted[tasks].any())
            if is_kept and len(tasks) == old.n_tasks and not (self.erases and old.patch):
                return old
            fingerprint = self.context.fingerprint_from(changes.history.fingerprints[tasks], "assembled")
            if not has_segment(work, fingerprint):
                with writing_segment(work, fingerprint, n_features) as segment:
                    if self.erases or not self.patch(place, tasks, segment):
                        self.write(tasks, WholeSegment(self.old, segment))
            new = open_segment(work, fingerprint)
            return Segment(old.whole, new) if "pieces" in new else Segment(new)

        ranges = {place: range(*span) for place, span in enumerate(pairwise(bounds)) if span[1] > span[0]}
        progress.start("Adjusting the weights", len(ranges))
        segments = []
        with ThreadPoolExecutor(n_threads) as threads:
            try:
                for segment in threads.map(segment_for, ranges.keys(), ranges.values()):
                    segments.append(segment)
                    progress.advance(1)
            except BaseException:
                self.context.stopping.set()
                raise
        return segments

    def patch(self, place: int, tasks: range, segment: SegmentWriter) -> bool:
        """Write the tasks as a patch on the old segment, and return whether that was worthwhile."""
        try:
            self.write(tasks, patched := PatchedSegment(self.old, place))
            keys, values, pieces, table = patched.arrays()
        except PatchTooLarge:
            return False
        segment.add_weights(keys, values)
        segment.end_tasks(table)
        segment.group.put("pieces", pieces)
        return True

    def write(self, tasks: range, segment: WholeSegment | PatchedSegment) -> None:
        changes, workspace = self.changes, Workspace(self.context.rows, self.pool, None, 0)
        places = np.where(changes.is_solved[tasks], self.solved_places[tasks], changes.near[tasks]).tolist()
        old_readers: Readers = {}
        solved_readers: Readers = {}
        is_solved, is_adjusted = changes.is_solved[tasks].tolist(), changes.is_adjusted[tasks].tolist()
        nodes = changes.nodes[tasks].tolist()

        def run_of(at: int) -> tuple[bool, bool, int]:
            """Return what tasks share if they can be done together: a node, or places that follow each other."""
            return is_adjusted[at], is_solved[at], nodes[at] if is_adjusted[at] else places[at] - at

        for (adjusts, solves, _), members in groupby(range(len(tasks)), run_of):
            run = list(members)
            if adjusts:
                self.adjust([tasks[at] for at in run], workspace, segment, old_readers)
            else:
                stored, readers = (self.solved, solved_readers) if solves else (self.old, old_readers)
                segment.copy(stored, places[run[0]], places[run[-1]] + 1, readers)

    def adjust(
        self, tasks: list[int], workspace: Workspace, segment: WholeSegment | PatchedSegment, readers: Readers
    ) -> None:
        """Append these tasks of one node to the segment, adjusted to the node's new documents."""
        assert self.passages and self.pool
        context, old, node = self.context, self.old, int(self.changes.nodes[tasks[0]])
        data, settings = workspace.from_pool(self.pool, self.passages.documents(node)), damped(context.settings)
        for task in tasks:
            group, place = int(self.changes.groups[task]), self.changes.near[task]
            stored = old.task(place, readers)
            signs, n_lanes = self.passages.signs(node, group, data.documents), len(context.forest.lanes_of(node, group))
            seed, n_features = context.seed_of(node, group), len(context.space)
            segment.adjust(
                place, adjusted(stored, data, signs, n_lanes, seed, settings, n_features, context.min_weight)
            )
