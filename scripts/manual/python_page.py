"""The Python reference: every name in `vd.__all__`, and the types that their signatures use."""

import ast
from collections.abc import Iterator

import voice_detect as vd

from .definitions import EXPORTS, Definition, Member, find, unquoted

WIDTH = 100


def paragraphs() -> Iterator[str]:
    exported = [_exported(name) for name in EXPORTS]
    errors = [d for d in exported if _is_error(d)]
    functions = [d for d in exported if isinstance(d.node, ast.FunctionDef)]
    classes = [d for d in exported if isinstance(d.node, ast.ClassDef) and d not in errors]
    used = _used_by(exported)
    returned = [d for d in used if _is_record(d) and d not in exported]

    yield "# Python"
    yield (
        "With `import voice_detect as vd`. A name that starts with a dot belongs to an instance,\n"
        "and `= ...` marks an optional keyword. [Running](running.md) has what all calls share."
    )
    sections = {"Functions": functions, "Classes": classes, "Returned types": returned}
    for title, definitions in sections.items():
        yield f"**{title}:** " + ", ".join(f"[{d.name}](#{_anchor(d)})" for d in definitions)
    for title, definitions in sections.items():
        yield f"## {title}"
        for definition in definitions:
            yield f"### {_title(definition)}"
            yield from filter(None, _describe(definition))
    yield "## Errors and warnings"
    yield "\n".join(
        f"- `vd.{d.name}({', '.join(map(ast.unparse, d.node.bases))})`: {_docstring(d.node)}"
        for d in errors
        if isinstance(d.node, ast.ClassDef)
    )
    yield "## Type aliases"
    aliases = (d for d in used if isinstance(d.node, ast.Assign | ast.AnnAssign))
    yield _code([_commented(ast.unparse(d.node), d.comment(d.node)) for d in aliases])


def _exported(name: str) -> Definition:
    if not (definition := find(name, vd.__name__)):
        raise LookupError(f"vd.{name}: its definition was not found")
    return definition


def _title(definition: Definition) -> str:
    return f"vd.{definition.name}" if definition.name in EXPORTS else definition.name


def _anchor(definition: Definition) -> str:
    return _title(definition).replace(".", "").lower()


def _is_error(definition: Definition) -> bool:
    value = getattr(vd, definition.name)
    return isinstance(value, type) and issubclass(value, Exception)


def _is_record(definition: Definition) -> bool:
    """Whether it is a dataclass or a named tuple."""
    if not isinstance(node := definition.node, ast.ClassDef):
        return False
    marks = " ".join(map(ast.unparse, [*node.decorator_list, *node.bases]))
    return "dataclass" in marks or "NamedTuple" in marks


def _used_by(exported: list[Definition]) -> list[Definition]:
    """The definitions, and the records and aliases that their public parts lead to."""
    found = list(exported)
    for definition in found:  # grows as it goes
        parts: list[tuple[Definition, ast.stmt]] = [(definition, definition.node)]
        for owner, node in [*parts, *_public_members(definition)]:
            for home, annotation in _annotations(owner, node):
                for other in home.named_in(annotation):
                    is_alias = isinstance(other.node, ast.Assign | ast.AnnAssign)
                    if other not in found and (is_alias or _is_record(other)):
                        found.append(other)
    return sorted(found, key=lambda d: (d.name.lower(), d.module))


def _annotations(owner: Definition, node: ast.stmt) -> list[tuple[Definition, ast.expr | None]]:
    match node:
        case ast.FunctionDef():
            parameters = [a for a in ast.walk(node.args) if isinstance(a, ast.arg)]
            return [
                *((owner, parameter.annotation) for parameter in parameters),
                *((home, keyword.annotation) for home, keyword in _keywords(owner, node)),
                (owner, node.returns),
            ]
        case ast.AnnAssign():
            return [(owner, node.value if node is owner.node else node.annotation)]
        case ast.Assign():
            return [(owner, node.value)]
    return []


def _public_members(definition: Definition) -> Iterator[Member]:
    """Leaves out what is private or internal, or takes a class that users cannot name."""
    for name, (owner, node) in definition.members().items():
        if (name.startswith("_") and name != "__init__") or _docstring(node).startswith("Internal"):
            continue
        if isinstance(node, ast.FunctionDef) and name != "__init__":
            taken = owner.named_in(*(parameter.annotation for parameter in node.args.args))
            if any(isinstance(d.node, ast.ClassDef) and d.name not in EXPORTS for d in taken):
                continue
        yield owner, node


def _keywords(owner: Definition, node: ast.FunctionDef) -> list[tuple[Definition, ast.AnnAssign]]:
    """The keywords that `**options: Unpack[SomeTypedDict]` stands for."""
    bundles = owner.named_in(node.args.kwarg.annotation if node.args.kwarg else None)
    members = (member for bundle in bundles for member in bundle.members().values())
    return [(home, keyword) for home, keyword in members if isinstance(keyword, ast.AnnAssign)]


def _describe(definition: Definition) -> Iterator[str]:
    if isinstance(definition.node, ast.FunctionDef):
        yield _signature(_title(definition), definition, definition.node)
    yield _docstring(definition.node)
    members = list(_public_members(definition))
    if fields := [_field(home, node) for home, node in members if isinstance(node, ast.AnnAssign)]:
        yield _code(fields)
    methods = [(home, node) for home, node in members if isinstance(node, ast.FunctionDef)]
    for home, node in sorted(methods, key=lambda method: method[1].name != "__init__"):
        yield _signature(_method_name(definition, node), home, node)
        yield _docstring(node)


def _method_name(definition: Definition, node: ast.FunctionDef) -> str:
    if node.name == "__init__":
        return _title(definition)
    on_class = {"classmethod", "staticmethod"} & set(map(ast.unparse, node.decorator_list))
    return f"{_title(definition) if on_class else ''}.{node.name}"


def _field(owner: Definition, node: ast.AnnAssign) -> str:
    text = f"{ast.unparse(node.target)}: {_type(node.annotation)}"
    if node.value and not isinstance(node.value, ast.Call):  # `field(...)` says nothing to users
        text += f" = {ast.unparse(node.value)}"
    return _commented(text, owner.comment(node))


def _signature(name: str, owner: Definition, node: ast.FunctionDef) -> str:
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return _code([f"{name}: {_type(node.returns)}"])
    arguments, keywords = node.args, _keywords(owner, node)
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    pairs = zip(positional, defaults, strict=True)
    parameters = [(_parameter(*pair), "") for pair in pairs if pair[0].arg not in ("self", "cls")]
    if arguments.vararg:
        parameters.append((f"*{_parameter(arguments.vararg)}", ""))
    elif arguments.kwonlyargs or keywords:
        parameters.append(("*", ""))
    pairs = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    parameters += [(_parameter(*pair), "") for pair in pairs]
    for home, keyword in keywords:
        text = f"{ast.unparse(keyword.target)}: {_type(keyword.annotation)} = ..."
        parameters.append((text, home.comment(keyword)))
    if arguments.kwarg and not keywords:
        parameters.append((f"**{_parameter(arguments.kwarg)}", ""))

    end = ")" if node.name == "__init__" else f") -> {_type(node.returns)}"
    line = f"{name}({', '.join(text for text, _ in parameters)}{end}"
    if len(line) <= WIDTH and not any(comment for _, comment in parameters):
        return _code([line])
    lines = (_commented(f"    {text},", comment) for text, comment in parameters)
    return _code([f"{name}(", *lines, end])


def _parameter(parameter: ast.arg, default: ast.expr | None = None) -> str:
    text = f"{parameter.arg}: {_type(parameter.annotation)}"
    return f"{text} = {ast.unparse(default)}" if default else text


def _type(annotation: ast.expr | None) -> str:
    return ast.unparse(unquoted(annotation)) if annotation else "Any"


def _docstring(node: ast.stmt) -> str:
    text = ast.get_docstring(node) if isinstance(node, ast.FunctionDef | ast.ClassDef) else None
    return text or ""


def _commented(code: str, comment: str) -> str:
    return f"{code}  # {comment}" if comment else code


def _code(lines: list[str]) -> str:
    return "\n".join(["```text", *lines, "```"])
