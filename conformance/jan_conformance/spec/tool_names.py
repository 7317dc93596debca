"""The names under which Jan offers tools to the model."""

from __future__ import annotations

import hashlib
import re

WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""Unicode's `White_Space`, which Rust trims. Python's `strip` also takes U+001C to U+001F."""

HOST_PREFIX = "host__"
BUILTIN_TOOLS = frozenset({"read", "ls", "find", "grep", "write", "edit"})
"""Those that every build has, and that a script may call."""
DELEGATION_TOOLS = frozenset(
    {"dispatch_subagent", "list_subagents", "message_subagent", "stop_subagent", "message_main_agent"}
)

_SIMPLE = re.compile(r"(?!.*__)[A-Za-z0-9_-]{1,58}")


def is_simple(name: str) -> bool:
    """The docs say how such a name is advertised. For any other, only Jan's source does."""
    return bool(_SIMPLE.fullmatch(name))


def advertised(name: str) -> str:
    """The name that Jan gives a host tool."""
    name = name.strip(WHITE_SPACE)
    if is_simple(name):
        return HOST_PREFIX + name
    stem = re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_") or "tool"
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
    return f"{HOST_PREFIX}{stem[:49].rstrip('_')}_{digest[:8]}"
