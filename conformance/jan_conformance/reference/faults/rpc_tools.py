"""Faults in how host tools are declared, refused and advertised."""

from __future__ import annotations

from .. import hosttools
from ..hosttools import HostTool, InvalidTools
from ..methods import Methods, TurnActive
from ..session import Session
from .registry import fault
from .seams import after, around, before, kind_of, refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook


@fault("RPC-TOOLS-001", after(hosttools, "is_simple"), also="RPC-TOOLS-019")
def longest_simple_name_mapped(simple: bool, name: str) -> bool:
    """Maps a simple name of exactly 58 characters."""
    return simple and len(name) < 58


@fault("RPC-TOOLS-002", after(Session, "tools_view"))
def tools_list_omits_monitor(view: Object, session: Session) -> None:
    """Offers the model `monitor` without listing it in `tools`."""
    view["tools"] = [name for name in view["tools"] if name != "monitor"]


@fault("RPC-TOOLS-003", before(Methods, "session_tools_set"), also="RPC-SESSION-012")
def tools_set_brings_builtins_back(methods: Methods, request: Object) -> None:
    """Turns the built-in tools on again at `session/tools/set`."""
    methods.idle_session(request, TurnActive).builtins = True


@fault("RPC-TOOLS-004", after(Session, "builtin_specs"), also="RPC-TOOLS-016")
def host_tools_displace_builtins(specs: list[Object], session: Session) -> list[Object]:
    """Offers none of its own file, shell or web tools to a session that has host tools."""
    return [] if session.host_tools else specs


@fault("RPC-TOOLS-005", after(HostTool, "spec"), also="RPC-TOOLS-006")
def schema_keywords_dropped(spec: Object, tool: HostTool) -> None:
    """Keeps only `type`, `properties` and `required` at the top of a tool's `parameters`."""
    kept = tool.parameters.keys() & {"type", "properties", "required"}
    spec["function"]["parameters"] = {key: tool.parameters[key] for key in kept}


@fault("RPC-TOOLS-006", after(Session, "tools_view"))
def specs_show_declared_name(view: Object, session: Session) -> None:
    """Names a tool in `toolSpecs` without the `host__` prefix."""
    for spec in view["toolSpecs"]:
        spec["function"]["name"] = spec["function"]["name"].removeprefix(hosttools.PREFIX)


@fault("RPC-TOOLS-007", after(Session, "tools_view"))
def denied_tool_stays_in_specs(view: Object, session: Session) -> None:
    """Leaves a deny-listed tool out of `tools`, but not out of `toolSpecs`."""
    view["toolSpecs"] = [tool.spec() for tool in session.host_tools]


@fault("RPC-TOOLS-009", before(Methods, "session_start"), also="RPC-SESSION-013")
def names_free_without_builtins(methods: Methods, request: Object) -> None:
    """Stops reserving the built-in names once a session is started with `builtins: false`."""
    if not request["builtins"]:
        hosttools.RESERVED.clear()


@fault("RPC-TOOLS-010", around(hosttools, "check_unique"), also="RPC-TOOLS-016 RPC-SESSION-013")
def only_adjacent_duplicates_found(proceed: Hook, tool: HostTool, earlier: list[HostTool]) -> None:
    """Notices a duplicate name only directly after the first."""
    proceed(tool, earlier[-1:])


@fault("RPC-TOOLS-011", around(hosttools, "check_keys"))
def unknown_null_key_ignored(proceed: Hook, tool: HostTool, entry: Object) -> None:
    """Ignores an unknown key of a declaration if its value is null."""
    proceed(tool, {key: value for key, value in entry.items() if value is not None})


@fault("RPC-TOOLS-012", before(hosttools, "check_parameters"))
def true_parameters_accepted(tool: HostTool) -> None:
    """Accepts `parameters: true`, which is a JSON Schema but not an object."""
    if tool.parameters is True:
        tool.parameters = {}


@fault("RPC-TOOLS-013", refusal("session/start"), also="RPC-SESSION-030")
def refused_start_leaves_session(error: Object, methods: Methods, given: Object) -> None:
    """Has already opened the session when it refuses one of several declarations."""
    if kind_of(error) == "invalid_tools" and len(given["tools"]) > 1:
        methods.call("session/start", {**given, "tools": []})


@fault("RPC-TOOLS-014", refusal())
def bad_parameters_not_explained(error: Object, methods: Methods, given: Object) -> None:
    """Says only "invalid params" when a tool's `parameters` is not an object."""
    if kind_of(error) == "invalid_tools" and "are not an object" in error["message"]:
        error["message"] = "invalid params"


@fault("RPC-TOOLS-015", before(hosttools, "admit"))
def actuator_needs_description(entry: Object, earlier: list[HostTool]) -> None:
    """Refuses an `actuator` that has no description."""
    if entry.get("capability") == "actuator" and "description" not in entry:
        raise InvalidTools(f"host tool '{entry['name']}' needs a description")


@fault("RPC-TOOLS-016", after(hosttools, "admit"), also="RPC-TOOLS-019")
def prefixed_name_not_prefixed_again(tool: HostTool, *_: object) -> None:
    """Advertises a tool declared as `host__x` under that name, where it meets one declared as `x`."""
    if tool.name.startswith(hosttools.PREFIX):
        tool.advertised = tool.name


@fault("RPC-TOOLS-017", around(hosttools, "check_types"))
def bad_capability_index_off_by_one(proceed: Hook, index: int, entry: Json) -> None:
    """Counts from 1 when it says which declaration has a bad `capability`."""
    proceed(index + (isinstance(entry, dict) and "capability" in entry), entry)


@fault("RPC-TOOLS-018")
def one_tool_too_many_accepted() -> None:
    """Accepts 129 host tools."""
    hosttools.MAX_TOOLS += 1


@fault("RPC-TOOLS-018", around(hosttools, "check_name"))
def delete_character_accepted(proceed: Hook, name: str) -> None:
    """Does not count U+007F as a control character in a name."""
    proceed(name.replace("\x7f", "?"))


@fault("RPC-TOOLS-019", after(hosttools, "mapped_name"))
def mapped_name_one_short(mapped: str, name: str) -> str:
    """Keeps 48 characters of a long name, not 49."""
    stem, _, digest = mapped.rpartition("_")
    return f"{stem[:48]}_{digest}"


@fault("RPC-TOOLS-020", after(hosttools, "admit"))
def default_parameters_lack_properties(tool: HostTool, entry: Object, earlier: list[HostTool]) -> None:
    """Gives a tool with no `parameters` a schema without `properties`."""
    if entry.get("parameters") is None:
        tool.parameters = {"type": "object"}


@fault("RPC-TOOLS-022")
def shell_reserved_under_old_name() -> None:
    """Reserves `bash`, though its shell tool is now `shell`."""
    hosttools.RESERVED ^= {"shell", "bash"}


@fault("RPC-TOOLS-023", after(Session, "host_tool"))
def host_tool_shadows_mcp_tool(found: HostTool | None, session: Session, name: str) -> HostTool | None:
    """Sends the host the call of an MCP tool that has the bare name of a host tool."""
    return found or next((tool for tool in session.host_tools if tool.name == name), None)
