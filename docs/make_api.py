"""Write api.md from the docstrings. A test checks that it is up to date."""

import inspect
import re
from pathlib import Path

import fastnn
from fastnn import plot

PAGE = Path(__file__).with_name("api.md")


def signature(name, thing):
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values() if p.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def markdown(docstring):
    """Numpydoc's sections as lists, and its examples as code."""
    text, *sections = re.split(r"\n\n(\w+)\n-+\n", docstring)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            text += f"\n\n```pycon\n{body}\n```"
            continue
        if title == "References":
            sources = re.split(r"\n(?=\S)", body)
            text += f"\n\n**{title}**\n" + "".join(f"\n- {' '.join(source.split())}" for source in sources)
            continue
        text += f"\n\n**{title}**\n"
        for entry in re.split(r"\n(?=\S)", body):
            head, *lines = map(str.strip, entry.splitlines())
            text += f"\n- `{head}`" + f": {' '.join(lines)}" * bool(lines)
    return text


def members(kind):
    """The public methods and properties that fastnn defines, each with the first paragraph of its docstring."""
    own = {
        name: value
        for base in kind.__mro__[::-1]
        if base.__module__.startswith("fastnn")
        for name, value in vars(base).items()
    }
    for name in sorted(name for name in own if not name.startswith(("_", "set_"))):
        member = getattr(kind, name)
        if isinstance(member, property) or inspect.isfunction(member) or inspect.ismethod(member):
            summary = " ".join((member.__doc__ or "").split("\n\n")[0].split())
            yield f"- `{signature(name, member) if callable(member) else name}`" + f": {summary}" * bool(summary)


def entry(name, thing):
    is_class = inspect.isclass(thing)
    parts = [f"## {name}", markdown(inspect.cleandoc(thing.__doc__))]
    if not (is_class and issubclass(thing, Warning)):
        parts.insert(1, f"`{signature(name, thing)}`")
    if is_class and (listed := list(members(thing))):
        parts += ["**Methods and properties**", "\n".join(listed)]
    return "\n\n".join(parts)


def page():
    things = {name: getattr(fastnn, name) for name in sorted(fastnn.__all__) if name != "kernels"}
    things |= {f"plot.{name}": getattr(plot, name) for name in plot.__all__}
    head = "# API reference\n\nEach name is in `fastnn`. `python docs/make_api.py` writes this from the docstrings."
    return "\n\n".join([head, *(entry(*item) for item in things.items())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
