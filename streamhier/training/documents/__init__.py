"""The corpus as training sees it: the roles of its documents, their weighted rows, and those under each node."""
