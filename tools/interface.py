#!/usr/bin/env python3
"""Print the public interface of the streamhier that Python imports: its names, their parameters, and its flags."""

import inspect
import json
from typing import Any

import typer

import streamhier
from streamhier.cli.app import build_app


def parameters_of(value: Any) -> list[str]:
    """Return each parameter as `name`, or `name=default`, after a `*` if it is keyword-only."""
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):  # not callable, or an exception class
        return []
    stars: dict[object, str] = {inspect.Parameter.KEYWORD_ONLY: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return [stars.get(each.kind, "") + each.name + default_of(each.default) for each in found]


def default_of(value: Any) -> str:
    if value is inspect.Parameter.empty:
        return ""
    return f"={value!r}" if isinstance(value, str | int | float | tuple | None) else f"={type(value).__name__}()"


def python_names() -> dict[str, list[str]]:
    names = {}
    for name in streamhier.__all__:
        value = getattr(streamhier, name)
        names[name] = parameters_of(value)
        for owner in inspect.getmro(value) if inspect.isclass(value) else ():
            if owner.__module__.startswith("streamhier"):
                members = (member for member in vars(owner) if not member.startswith("_"))
                names |= {f"{name}.{member}": parameters_of(getattr(value, member)) for member in members}
    return names


def command_flags() -> dict[str, list[str]]:
    """Return each command's flags, with `...` after one that may be repeated, and `=` before a value's default."""
    program: Any = typer.main.get_command(build_app())

    def spelled(flag: Any, name: str) -> str:
        if flag.param_type_name == "argument":
            return f"ARGUMENT{'...' * (flag.nargs < 0)}{'?' * (not flag.required)}"
        return name + ("" if flag.is_flag else f"{'...' * flag.multiple}={flag.default}")

    return {
        name: [spelled(flag, name) for flag in command.params for name in (*flag.opts, *flag.secondary_opts)]
        for name, command in {"streamhier": program, **program.commands}.items()
    }


if __name__ == "__main__":
    sections = {"python": python_names(), "commands": command_flags()}
    lines = {
        title: ",\n".join(f"  {json.dumps(name)}: {json.dumps(listed)}" for name, listed in section.items())
        for title, section in sections.items()
    }
    print("{" + ",\n".join(f'"{title}": {{\n{text}\n}}' for title, text in lines.items()) + "}")
