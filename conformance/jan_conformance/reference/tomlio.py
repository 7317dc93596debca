"""TOML files. The plain lines that configuration files consist of are read without the 20 ms import of tomllib."""

from __future__ import annotations

from . import Failure, jsonio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .jsonio import Json, Object


def _is_bare(key: str) -> bool:
    return key.isascii() and key.replace("-", "a").replace("_", "a").isalnum()


def _plain_value(text: str) -> Json:
    value = jsonio.loads(text)
    if type(value) is int:
        return value
    if "\\" in text or not all(isinstance(item, str) for item in (value if isinstance(value, list) else [value])):
        raise ValueError(text)
    return value


def _open_table(document: Object, header: str) -> Object:
    *parents, name = header.split(".")
    table = document
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise ValueError(header)
    if name in table or not all(map(_is_bare, [*parents, name])):
        raise ValueError(header)
    opened: Object = table.setdefault(name, {})
    return opened


def _parse_plain(text: str) -> Object:
    """Reads table headers, integers, strings and one-line arrays of strings. Anything else raises ValueError."""
    document: Object = {}
    table = document
    for raw in text.split("\n"):
        line = raw.strip(" ")
        if line.startswith("[") and line.endswith("]"):
            table = _open_table(document, line[1:-1])
        elif line and not line.startswith("#"):
            key, _, value = line.partition(" = ")
            if key in table or not _is_bare(key):
                raise ValueError(line)
            table[key] = _plain_value(value)
    return document


def parse(text: str) -> Object:
    try:
        return _parse_plain(text)
    except ValueError:
        import tomllib

        return tomllib.loads(text)


def read(path: str) -> Object:
    try:
        with open(path, "rb") as file:
            return parse(file.read().decode())
    except (OSError, ValueError) as error:
        raise Failure(f"cannot load {path}: {error}") from None


def _key(key: str) -> str:
    return key if _is_bare(key) else jsonio.dumps(key)


def render(table: Object, path: str = "") -> str:
    values = [f"{_key(key)} = {jsonio.dumps(value)}\n" for key, value in table.items() if not isinstance(value, dict)]
    text = "".join([f"\n[{path}]\n", *values] if path and (values or not table) else values)
    for key, value in table.items():
        if isinstance(value, dict):
            text += render(value, f"{path}.{_key(key)}" if path else _key(key))
    return text
