"""What the columns of a table of categories are called."""

import re

Row = list[str]

PARENT = ("parent", "parentid", "parentcategory", "parentcode", "parentname", "broader")
CHILD = ("child", "childid", "childcategory", "childname", "narrower")
ID = ("id", "categoryid", "code", "uniqueid", "uri")
NAME = ("name", "label", "title", "preflabel", "displayname", "categoryname", "childname")
PATH = ("path", "paths", "categorypath", "fullpath", "breadcrumb")
LEVEL = re.compile(r"(level|tier|l|category)\d+|(sub)*category")
NAME_IN_LANGUAGE = re.compile(
    r"(?:(?P<preferred>name|label|title|pref_?label)|alt_?labels?|synonyms?)[ _@.:-](?P<tag>[a-z]{2}(?:[_-][a-z]{2})?)"
)
ID_ENDING = re.compile(r"(?:.*[\W_]|^)(?i:id|ui|uri|key|no|nr|number|notation|identifier)\.?|.*[a-z]I[Dd]|.*(?i:code)")
PARENT_ID = re.compile(r"(parent|broader)(category|concept|node|term|unique)?(id|ids|uri|key|code|name|s)?|pid")
DIRECTED = ({"source", "target"}, {"from", "to"}, {"src", "dst"})  # these say nothing of which is the parent


def key_of(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def is_parent(name: str) -> bool:
    return bool(PARENT_ID.fullmatch(key_of(name)))


def is_id(name: str) -> bool:
    return not is_parent(name) and (key_of(name) in ID or bool(ID_ENDING.fullmatch(name)))


def is_name(name: str) -> bool:
    return key_of(name) in (*NAME, "description", "term") or bool(NAME_IN_LANGUAGE.fullmatch(name.lower()))


def first_of(choices: tuple[str, ...], header: Row) -> int | None:
    """The place of the first of the choices that the header has."""
    keys = [key_of(cell) for cell in header]
    return next((keys.index(choice) for choice in choices if choice in keys), None)


def is_header(cells: Row, is_first: bool) -> bool:
    """Further down, a row needs more to count as a header: "path" and "name" could well be categories."""
    keys = {key_of(cell) for cell in cells}
    has_id = any(map(is_id, cells))
    if any(map(is_parent, cells)):
        if is_first:
            return has_id or len(cells) > 2 or bool(keys & {*CHILD, "category", "name"})
        return bool(keys & {"child", "childid", "id"}) or (has_id and len(cells) > 2)
    n_levels = sum(bool(LEVEL.fullmatch(key)) for key in keys)
    if not is_first:
        return n_levels > 1 and bool(keys & {"level1", "tier1"}) and len(cells) > 2
    has_path = bool(keys & {*PATH}) and (has_id or bool(keys & {*CHILD, "category", "name"}))
    return n_levels > 1 or has_path or (has_id and any(map(is_name, cells)))
