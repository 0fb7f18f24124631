"""The taxonomy's arrays, the same in a corpus and in a model."""

from streamhier.hierarchy.taxonomy import Taxonomy
from streamhier.store.group import GroupReader, GroupWriter


def write_taxonomy(group: GroupWriter, taxonomy: Taxonomy) -> None:
    """The caller records `numeric_ids` among the group's facts."""
    group.put_strings("taxonomy/ids", taxonomy.ids)
    if taxonomy.names is not None:
        group.put_strings("taxonomy/names", taxonomy.names)
    group.put("taxonomy/parents", taxonomy.parents)
    group.put("taxonomy/children", taxonomy.children)
    group.put("taxonomy/closes_cycle", taxonomy.closes_cycle)


def read_taxonomy(group: GroupReader) -> Taxonomy:
    return Taxonomy(
        ids=group.get_strings("taxonomy/ids"),
        numeric_ids=group.facts["numeric_ids"],
        names=group.get_strings("taxonomy/names") if "taxonomy/names/data" in group else None,
        parents=group.get("taxonomy/parents"),
        children=group.get("taxonomy/children"),
        closes_cycle=group.get("taxonomy/closes_cycle"),
    )
