"""Refusing a flag that is given twice, of which the parser would keep only the last value."""

from typing import Any

from typer import BadParameter
from typer.core import TyperCommand, TyperOption


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        singles = [one for one in self.params if isinstance(one, TyperOption) and not (one.multiple or one.is_flag)]
        for option in singles:  # for this one parser, each collects all its values
            option.multiple = True
        parser = self.make_parser(ctx)
        for option in singles:
            option.multiple = False
        given: dict[Any, Any] = parser.parse_args(list(args))[0]
        for option in singles:
            if len(values := list(dict.fromkeys(given.get(option.name) or ()))) > 1:
                raise BadParameter(f"it takes one value, but is given {values[0]!r} and {values[1]!r}", ctx, option)
        return super().parse_args(ctx, args)
