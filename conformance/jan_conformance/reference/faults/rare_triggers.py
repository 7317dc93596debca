"""Faults that scripted cases miss and generated input finds: an odd name or value, a long list, a long sequence."""

from __future__ import annotations

from .. import hosttools, params
from ..calls import Batch
from ..hosttools import HostTool, InvalidTools
from ..methods import Busy, Methods
from ..session import Session
from .journal import is_fork, went_through
from .registry import rare
from .seams import after, around, before

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..jsonio import Json, Object
    from .seams import Hook


def _mapped(value: Json, change: Callable[[Json], Json]) -> Json:
    """Applies `change` to every value inside a JSON value."""
    if isinstance(value, dict):
        return change({key: _mapped(item, change) for key, item in value.items()})
    return change([_mapped(item, change) for item in value] if isinstance(value, list) else value)


@rare("RPC-TOOLS-001", after(hosttools, "is_simple"))
def dash_beside_underscore_mapped(simple: bool, name: str) -> bool:
    """Takes `-_` and `_-` for a double underscore, and maps a simple name that holds one."""
    return simple and "-_" not in name and "_-" not in name


@rare("RPC-TOOLS-019", around(hosttools, "mapped_name"))
def leading_dash_dropped_from_mapped_name(proceed: Hook, name: str) -> str:
    """Strips a leading `-` along with the underscores when it maps an unsafe name."""
    return str(proceed()).removeprefix("-")


@rare("RPC-TOOLS-001", before(hosttools, "check_unique"), also="RPC-TOOLS-015")
def dash_and_underscore_collide(tool: HostTool, earlier: list[HostTool]) -> None:
    """Refuses two names as duplicates when one has `-` where the other has `_`."""
    if any(other.advertised.replace("-", "_") == tool.advertised.replace("-", "_") for other in earlier):
        raise InvalidTools(f"host tool '{tool.name}' is declared twice")


@rare("RPC-TOOLS-011", around(hosttools, "admit"))
def late_unknown_key_ignored(proceed: Hook, entry: Object, earlier: list[HostTool]) -> Json:
    """Does not look for unknown keys in the 46th to the 100th declaration."""
    known = {key: value for key, value in entry.items() if key in hosttools.KEYS}
    return proceed(known if 45 <= len(earlier) < 100 else entry, earlier)


@rare("RPC-TOOLS-010", around(hosttools, "check_unique"))
def mid_list_duplicate_missed(proceed: Hook, tool: HostTool, earlier: list[HostTool]) -> None:
    """Looks for a duplicate only among the first 8 declarations and the latest 8."""
    proceed(tool, earlier[:8] + earlier[-8:])


@rare("RPC-TOOLS-005", after(HostTool, "spec"), also="RPC-TOOLS-006")
def large_negative_bound_clamped(spec: Object, tool: HostTool) -> None:
    """Clamps an integer in `parameters` that is below the range of 32 bits."""
    spec["function"]["parameters"] = _mapped(tool.parameters, lambda v: max(v, -(2**31)) if type(v) is int else v)


@rare("RPC-CALL-001", after(Batch, "request_fields"))
def strings_in_arrays_trimmed(fields: Object, *_: object) -> None:
    """Trims a string argument that sits in an array."""

    def trim_items(value: Json) -> Json:
        return [item.strip() if isinstance(item, str) else item for item in value] if type(value) is list else value

    fields["args"] = _mapped(fields["args"], trim_items)


@rare("RPC-CALL-004", before(Methods, "tool_respond"), also="RPC-CALL-018")
def result_loses_control_characters(methods: Methods, request: Object) -> None:
    """Drops the control characters U+0001 to U+0008 from a host tool's string answer."""
    if isinstance(request["content"], str):
        request["content"] = request["content"].translate(dict.fromkeys(range(1, 9)))


@rare("RPC-ERROR-002", before(params, "read"))
def boolean_tools_read_as_empty(method: str, given: Json) -> None:
    """Takes `false` for an empty list in the `tools` of `session/tools/set`."""
    if method == "session/tools/set" and isinstance(given, dict) and given.get("tools") is False:
        given["tools"] = []


@rare("RPC-SESSION-022", after(Session, "fork"))
def fork_after_set_and_reset_loses_tools(copy: Session, original: Session) -> None:
    """Gives a fork no host tools if the original had its tools set and was then reset."""
    if went_through(original, "session/tools/set", "session/reset"):
        copy.host_tools = []


@rare("RPC-SESSION-009", around(Methods, "session_archive"), also="RPC-SESSION-030")
def changed_fork_survives_archive(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Keeps a fork open after `session/archive` if its model was changed."""
    session = methods.idle_session(request, Busy)
    return {} if is_fork(session) and went_through(session, "session/model/set") else proceed()


@rare("RPC-BUSY-001", around(Methods, "session_reset"))
def reset_allowed_after_interrupt(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Lets `session/reset` through during a turn once an earlier turn of the session was interrupted."""
    if methods.is_busy(request) and went_through(methods.session(request), "interrupted"):
        return methods.session(request).tools_view()
    return proceed()
