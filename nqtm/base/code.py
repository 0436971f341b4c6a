"""Hashing the code that a function runs, so that a cached result is used only while that code is the same.

The hash follows names through nqtm's source: from a function to each function, class and constant that it names, and so
on, across imports. So nobody has to list the modules, and a change beside that code leaves the hash as it is.
"""

import ast
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

Code = Callable[..., Any] | str
# A module and one of its names. ALL stands for the whole module.
Name = tuple[str, str]
ALL = "*"
_ON_IMPORT = ""  # The statements that bind no name, such as a call that changes a library's limit.


@cache
def code_hash(*roots: Code) -> str:
    """`roots` are functions, classes, and the names of modules that they import only by name, as they run."""
    sources = sorted(source for module, name in reached(*roots) for source in _read(module).sources.get(name, ()))
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()[:32]


def reached(*roots: Code) -> set[Name]:
    """Every name that the roots lead to. One that is not there is an error, or stale results would stay in use."""
    pending = [(root, ALL) if isinstance(root, str) else (root.__module__, root.__qualname__) for root in roots]
    found: set[Name] = set()
    while pending:
        if (place := pending.pop()) in found:
            continue
        found.add(place)
        module, name = place
        uses = _read(module).uses
        if name == ALL:
            pending += [(module, other) for other in uses]
        elif name in uses:
            pending += [(module, _ON_IMPORT), *uses[name]]
        else:
            pending.append((f"{module}.{name}", ALL))
    return found


@dataclass
class _Module:
    """By name, the source that defines it, and the names that this source uses."""

    sources: dict[str, list[str]] = field(default_factory=dict)
    uses: dict[str, list[Name]] = field(default_factory=lambda: {_ON_IMPORT: []})


@cache
def _read(module: str) -> _Module:
    try:
        spec = find_spec(module)
    except ModuleNotFoundError:
        spec = None
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"A cache key names {module}, which is not there.")
    text, package, found = Path(spec.origin).read_text(encoding="utf-8"), spec.parent or "", _Module()
    lines = text.split("\n")
    statements = list(_statements(ast.parse(text).body))
    own = {name for statement in statements for name in _bound(statement)}
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                found.sources.setdefault(_alias(alias), []).append(_origin(statement, alias, package))
                found.uses.setdefault(_alias(alias), []).extend(_ours(statement, alias, package))
            continue
        start = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        used = list(_used(statement, module, own, package))
        for name in _bound(statement) or [_ON_IMPORT]:
            found.sources.setdefault(name, []).append("\n".join(lines[start - 1 : statement.end_lineno]))
            found.uses.setdefault(name, []).extend(used)
    return found


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            yield from statement.body
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):  # A docstring.
            yield statement


def _bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [_alias(alias) for alias in statement.names]
    return [node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def _used(statement: ast.stmt, module: str, own: set[str], package: str) -> Iterator[Name]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (name for alias in node.names for name in _ours(node, alias, package))
        elif isinstance(node, ast.Name) and node.id in own:
            yield module, node.id
        elif isinstance(node, ast.Constant) and node.value in own:  # A type in quotes.
            yield module, str(node.value)


def _alias(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _ours(statement: ast.Import | ast.ImportFrom, alias: ast.alias, package: str) -> list[Name]:
    module, _, name = _origin(statement, alias, package).partition(":")
    return [(module, name or ALL)] if module.partition(".")[0] == package.partition(".")[0] else []


def _origin(statement: ast.Import | ast.ImportFrom, alias: ast.alias, package: str) -> str:
    if isinstance(statement, ast.Import):
        return alias.name
    return f"{resolve_name('.' * statement.level + (statement.module or ''), package)}:{alias.name}"
