"""The user's categories and the edges between them."""

from dataclasses import dataclass

from streamhier.sparse import I32, Bools, Lists, Strings, group_by


@dataclass(frozen=True)
class Taxonomy:
    """The graph as the user gave it, plus the labels that it lacks, as categories without parents.

    Categories are numbered by sorted id and edges sorted by (parent, child), so nothing depends on the
    order of the user's lines.
    """

    ids: Strings  # as the user's files spell them
    numeric_ids: bool  # whether output spells them as numbers
    names: Strings | None  # display names, empty where unknown
    parents: I32  # one entry an edge
    children: I32
    closes_cycle: Bools  # edges that training drops; the rest form a DAG

    @property
    def n_categories(self) -> int:
        return len(self.ids)

    def name_of(self, category: int) -> str:
        return (self.names[category] if self.names else "") or self.ids[category]

    def acyclic_edges(self) -> tuple[I32, I32]:
        return self.parents[~self.closes_cycle], self.children[~self.closes_cycle]

    def acyclic_children(self) -> Lists:
        return group_by(*self.acyclic_edges(), self.n_categories)

    def acyclic_parents(self) -> Lists:
        parents, children = self.acyclic_edges()
        return group_by(children, parents, self.n_categories)
