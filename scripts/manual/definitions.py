"""The package's definitions as they are written.

Source is read, and not objects, since it keeps aliases and the comments on fields, and reads the
same under every Python.
"""

import ast
import importlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import voice_detect as vd

PACKAGE = Path(vd.__file__).parent
EXPORTS: list[str] = sorted(vars(vd)["__all__"], key=str.lower)  # its stub has no __all__

Member = tuple["Definition", ast.AnnAssign | ast.FunctionDef]  # with the class that defines it


@dataclass(frozen=True)
class Definition:
    """A function, class or type alias at the top of a module."""

    name: str
    module: str
    node: ast.stmt = field(compare=False)
    lines: list[str] = field(compare=False)  # of the module

    def named_in(self, *expressions: ast.expr | None) -> Iterator["Definition"]:
        """The package's own definitions that these annotations of ours mention."""
        for expression in filter(None, expressions):
            for node in ast.walk(unquoted(expression)):
                if isinstance(node, ast.Name) and (found := find(node.id, self.module)):
                    yield found

    def members(self) -> dict[str, Member]:
        """A class's fields and methods, inherited ones too."""
        if not isinstance(self.node, ast.ClassDef):
            return {}
        members: dict[str, Member] = {}
        for base in self.named_in(*self.node.bases):
            members |= base.members()
        for node in self.node.body:
            if isinstance(node, ast.FunctionDef):
                members[node.name] = self, node
            elif isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
                members[ast.unparse(node.target)] = self, node
        return members

    def comment(self, node: ast.stmt) -> str:
        """The comment after a statement, or else the one just above it."""
        last = self.lines[(node.end_lineno or node.lineno) - 1].encode()
        if after := last[node.end_col_offset :].decode().strip():
            return after.lstrip("# ")
        above: list[str] = []
        while (line := self.lines[node.lineno - 2 - len(above)].strip()).startswith("#"):
            above.insert(0, line.lstrip("# "))
        return " ".join(above)


def unquoted(annotation: ast.expr) -> ast.expr:
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        return ast.parse(annotation.value, mode="eval").body
    return annotation


def find(name: str, module: str) -> Definition | None:
    """What `name` means in `module`, if the package defines it."""
    candidates = _index().get(name, {})
    value = getattr(importlib.import_module(module), name, None)
    for home, definition in candidates.items():
        # A name that was imported for type checking alone has no value.
        if value is None or getattr(importlib.import_module(home), name) is value:
            return definition
    return None


@cache
def _index() -> dict[str, dict[str, Definition]]:
    """Every top-level definition, by name and then by module."""
    index: dict[str, dict[str, Definition]] = {}
    # In a checkout, convert/ is a link, which `**` does not follow.
    for path in sorted({*PACKAGE.rglob("*.py"), *PACKAGE.glob("convert/**/*.py")}):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        if parts[1] == "cli":
            continue
        module, source = ".".join(parts).removesuffix(".__init__"), path.read_text("utf-8")
        lines = source.splitlines()
        for node in ast.parse(source).body:
            match node:
                case (
                    ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                    | ast.Assign(targets=[ast.Name(id=name)])
                    | ast.AnnAssign(target=ast.Name(id=name))
                ):
                    index.setdefault(name, {})[module] = Definition(name, module, node, lines)
    return index
