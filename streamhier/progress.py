"""How workflows report what they are doing, since library code never prints."""


class Progress:
    """Receives a workflow's reports, from any thread. This base class discards them."""

    def start(self, stage: str, total: float | None = None) -> None:
        """A stage of `total` units of work begins, and the previous one is over."""

    def advance(self, amount: float) -> None:
        """That many more units of the current stage are done."""

    def note(self, message: str) -> None:
        """Something the user may want to know."""

    def warn(self, message: str) -> None:
        """Something the user should look at."""


SILENT = Progress()
