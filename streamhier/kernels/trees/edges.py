"""The outputs of chosen edges for chosen documents, wherever a search would have gone."""

import numpy as np

from streamhier.kernels.jit import kernel
from streamhier.kernels.trees.descent import Graph
from streamhier.kernels.trees.unpacking import (
    MARKED,
    PACKED,
    Visits,
    Window,
    clear,
    sum_packed,
    sum_unpacked,
    unmark,
    unpack_for,
)
from streamhier.sparse import F32, I32, Rows


@kernel
def write_edge_outputs(
    graph: Graph, bias: float, rows: Rows, visits: Visits, tasks: I32, lanes: I32, window: Window, outputs: F32
) -> None:
    """Write the output of each visit's task and lane, if the window has that task. The tasks ascend."""
    keys, base, high = visits.keys, graph.offsets[window.first_task], 0
    while high < len(keys):
        begun, task, n_nonzeros = high, tasks[keys[high] & 0xFFFFFFFF], 0
        while high < len(keys) and tasks[keys[high] & 0xFFFFFFFF] == task:
            document = visits.documents[keys[high] & 0xFFFFFFFF]
            n_nonzeros, high = n_nonzeros + rows.offsets[document + 1] - rows.offsets[document], high + 1
        while begun < high and window.first_task <= task < window.stop_task:
            start, stop = graph.offsets[task] - base, graph.offsets[task + 1] - base
            form, ended, last_row = unpack_for(rows, visits, begun, high, n_nonzeros, window, start, stop, False)
            for visit in range(begun, ended):
                at = keys[visit] & 0xFFFFFFFF
                if form == PACKED:
                    sum_packed(rows, visits.documents[at], window, start, stop, np.float32(bias), window.outputs)
                else:
                    sum_unpacked(rows, visits.documents[at], window, np.float32(bias), window.outputs)
                outputs[at] = window.outputs[0, lanes[at]] * graph.steps[task]
            clear(window, last_row)
            if form == MARKED:
                unmark(rows, visits, begun, ended, n_nonzeros, window)
            begun = ended
