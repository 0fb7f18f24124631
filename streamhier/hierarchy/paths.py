"""One path to show for each category: a shortest one from a root."""

import numpy as np

from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.kernels.paths import breadth_first

LONGEST_SHOWN = 100  # categories on a path; a longer one loses its top


class Paths:
    """`parents` has each category's parent on its path, or -1, and `depths` its depth, from 1 for a root."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        children = taxonomy.acyclic_children()
        roots = np.flatnonzero(np.bincount(children.items, minlength=taxonomy.n_categories) == 0)
        self.parents, self.depths = breadth_first(children, roots.astype(np.int32))

    def path_of(self, category: int) -> str:
        """The path by name, as in `Home > Kitchen > Knives`."""
        names: list[str] = []
        while category >= 0 and len(names) < LONGEST_SHOWN:
            names.append(self.taxonomy.name_of(category))
            category = self.parents.item(category)
        return " > ".join(reversed(names if category < 0 else [*names, "…"]))
