"""Telling source files apart by their syntax trees, in which comments and layout have no part."""

import ast
import hashlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gobblers.support.user_code import is_users, source_as_imported

_IMPORTERS = {"import_module", "__import__"}


class _Syntax(NamedTuple):
    digest: bytes
    imports: list[str]  # modules, and names in them; a relative one begins with dots


# By file: the spec of the module that was in memory, which a reload replaces, and its syntax.
_first_seen: dict[Path, tuple[Any, _Syntax]] = {}


def _imports_in(node: ast.AST) -> Iterator[str]:
    """The names that one statement or call imports."""
    match node:
        case ast.Import(names=names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            start = "." * level + (f"{module}." if module else "")
            yield from (start + alias.name for alias in names)
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=[first, *_]):
            if called in _IMPORTERS and isinstance(first, ast.Constant):
                yield str(first.value)


def _is_docstring(statement: ast.stmt) -> bool:
    """Whether it is a bare constant, as the text below a function's head or a class's field is."""
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _syntax_of(source: bytes) -> _Syntax:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # such as a file that is imported only if it works
        return _Syntax(hashlib.sha256(source).digest(), imports=[])
    imports: list[str] = []
    for node in ast.walk(tree):
        imports += _imports_in(node)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [each for each in node.body if not _is_docstring(each)] or [ast.Pass()]
    # Unlike `ast.dump`, `unparse` gives nearly the same text in every version of Python.
    return _Syntax(hashlib.sha256(ast.unparse(tree).encode()).digest(), imports)


def _syntax_in_use(name: str, file: Path) -> _Syntax:
    """A module's syntax as it runs: as it was imported, or if it is not yet, as its file has it."""
    module = sys.modules.get(name)
    if module is None or getattr(module, "__file__", None) != str(file):
        return _syntax_of(file.read_bytes())
    if file not in _first_seen or _first_seen[file][0] is not module.__spec__:
        _first_seen[file] = module.__spec__, _syntax_of(source_as_imported(module))
    return _first_seen[file][1]


def file_digest(name: str, file: Path) -> bytes:
    """A digest of one module's syntax tree, without its docstrings."""
    return _syntax_in_use(name, file).digest


def _users_files(name: str) -> Iterator[tuple[str, Path]]:
    """The user's modules that importing a dotted name would run, with their files. None is run."""
    folders = None  # which means all of `sys.path`
    parts = name.split(".")
    for length in range(1, len(parts) + 1):
        module = ".".join(parts[:length])
        spec = getattr(sys.modules.get(module), "__spec__", None)
        spec = spec or importlib.machinery.PathFinder.find_spec(parts[length - 1], folders)
        if spec is None:
            return
        if spec.origin is not None:  # else it is a folder without an `__init__.py`
            if not is_users(module, spec.origin):
                return
            yield module, Path(spec.origin)
        if not spec.submodule_search_locations:
            return
        folders = list(spec.submodule_search_locations)


def _absolute(imported: str, name: str, file: Path) -> str:
    """The whole name of what the module `name` imports; empty if it reaches above its package."""
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    try:
        return importlib.util.resolve_name(imported, package)
    except ImportError:
        return ""


def program_digest(name: str, file: Path) -> bytes:
    """A digest of a user's module, and of all the user's modules that it imports, in any place."""
    digest = hashlib.sha256()
    seen = set()
    waiting = [(name, file)]
    while waiting:
        name, file = waiting.pop()
        if file in seen:
            continue
        seen.add(file)
        syntax = _syntax_in_use(name, file)
        digest.update(syntax.digest)
        for imported in syntax.imports:
            waiting += _users_files(_absolute(imported, name, file))
    return digest.digest()
