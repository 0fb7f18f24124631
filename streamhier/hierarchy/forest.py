"""The graph that a model's classifiers sit on."""

from dataclasses import dataclass

import numpy as np

from streamhier.sparse import I32, LANES, Lists, offsets_of


@dataclass(frozen=True)
class Forest:
    """One or more trees or DAGs. Each has a root and one leaf for each label; inner nodes may be made up."""

    children: Lists
    categories: I32  # each node's category, or -1 for a made-up node
    roots: I32

    @property
    def n_nodes(self) -> int:
        return len(self.categories)

    @property
    def n_children(self) -> np.ndarray:
        return np.diff(self.children.offsets)

    def children_of(self, node: int) -> I32:
        return self.children.items[self.children.offsets[node] : self.children.offsets[node + 1]]

    def lanes_of(self, node: int, group: int) -> I32:
        """The children that one task solves."""
        return self.children_of(node)[group * LANES : (group + 1) * LANES]

    @classmethod
    def join(cls, forests: "list[Forest]") -> "Forest":
        firsts = offsets_of(np.array([forest.n_nodes for forest in forests])).tolist()
        shifted = list(zip(forests, firsts, strict=False))
        children = Lists(
            offsets_of(np.concatenate([forest.n_children for forest in forests])),
            np.concatenate([forest.children.items + first for forest, first in shifted]),
        )
        roots = np.concatenate([forest.roots + first for forest, first in shifted])
        return cls(children, np.concatenate([forest.categories for forest in forests]), roots)
