"""Faults in the RPC handshake, in error replies and in `rpc-schema`."""

from __future__ import annotations

import os

from .. import Failure, jsonio, params, parts, schemas
from ..methods import Methods
from ..rpc import Server
from ..session import Session
from .registry import fault, known_bug
from .seams import after, around, before, refusal, rpc_event, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from ..methods import RpcTurn
    from .seams import Hook


@fault("RPC-HANDSHAKE-001", after(Methods, "initialize"), also="RPC-HANDSHAKE-010")
def capabilities_as_list(result: Object, *_: object) -> None:
    """Reports `capabilities` as a list of names."""
    result["capabilities"] = list(result["capabilities"])


@fault("RPC-HANDSHAKE-002", skipping(Server, "handle"))
def initialized_with_params_ignored(server: Server, request: Object) -> bool:
    """Overlooks an `initialized` notification that has `params`."""
    return request["method"] == "initialized" and "params" in request


@fault("RPC-HANDSHAKE-003", around(Server, "handle"))
def session_starts_before_initialized(proceed: Hook, server: Server, request: Object) -> None:
    """Serves `session/start`, and nothing else, between `initialize` and `initialized`."""
    if server.negotiated and not server.open and request["method"] == "session/start":
        server.reply(request, server.dispatch("session/start", request.get("params")))
    else:
        proceed()


@fault("RPC-HANDSHAKE-003", before(Server, "handle"), also="RPC-SESSION-030")
def early_start_refused_but_done(server: Server, request: Object) -> None:
    """Refuses a `session/start` that comes before the handshake, but opens the session."""
    if not server.open and request["method"] == "session/start":
        server.dispatch("session/start", request.get("params"))


@fault("RPC-HANDSHAKE-004", around(Methods, "turn_start"))
def turn_takes_one_image_too_many(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Lets `turn/start` have one image more than the `max_images` that it reports."""
    parts.MAX_IMAGES += 1
    try:
        return proceed()
    finally:
        parts.MAX_IMAGES -= 1


@fault("RPC-HANDSHAKE-004", before(Methods, "turn_start"), also="RPC-TURN-017")
def listed_image_type_refused(methods: Methods, request: Object) -> None:
    """Refuses GIF input, although it lists the type."""
    if "data:image/gif;" in jsonio.dumps(request["input"]):
        raise Failure("unsupported image type 'image/gif'")


@fault("RPC-HANDSHAKE-005", after(schemas, "rpc_schema"))
def rpc_schema_version_ahead(document: Object) -> None:
    """Prints an `rpc-schema` of protocol version 2."""
    document["protocol_version"] = 2


@fault("RPC-HANDSHAKE-006", before(Methods, "initialize"), also="RPC-HANDSHAKE-007")
def newer_version_accepted(methods: Methods, request: Object) -> None:
    """Answers a request for a newer protocol version with version 1."""
    request["protocolVersion"] = min(request["protocolVersion"], 1)


@known_bug("RPC-HANDSHAKE-007", around(Server, "negotiate"))
def reinit_keeps_handshake(proceed: Hook, server: Server, request: Object) -> None:
    """Goes on serving after it has refused a repeated `initialize`."""
    earlier = server.negotiated, server.open
    proceed()
    if not server.negotiated:
        server.negotiated, server.open = earlier


@fault("RPC-HANDSHAKE-008", before(Methods, "initialize"))
def client_version_optional(methods: Methods, request: Object) -> None:
    """Accepts a `clientInfo` with no `version`."""
    if isinstance(request["clientInfo"], dict):
        request["clientInfo"].setdefault("version", "unknown")


@fault("RPC-HANDSHAKE-009", before(Methods, "initialize"))
def empty_client_version_accepted(methods: Methods, request: Object) -> None:
    """Accepts an empty `clientInfo.version`, though not an empty name."""
    if isinstance(request["clientInfo"], dict) and request["clientInfo"].get("version") == "":
        request["clientInfo"]["version"] = "unknown"


@fault("RPC-HANDSHAKE-010", after(Methods, "initialize"))
def turn_capability_missing(result: Object, *_: object) -> None:
    """Leaves `turn` out of its capabilities."""
    del result["capabilities"]["turn"]


@fault("RPC-HANDSHAKE-011", before(Methods, "initialize"))
def empty_capabilities_refused(methods: Methods, request: Object) -> None:
    """Refuses `capabilities: {}`."""
    if request["capabilities"] == {}:
        raise Failure("capabilities must not be empty")


@fault("RPC-ERROR-001", after(Server, "dispatch"))
def unknown_session_method_is_bad_params(outcome: Object, server: Server, method: str, given: Json) -> None:
    """Answers an unknown method under `session/` with -32602."""
    if method.startswith("session/") and not server.methods.knows(method):
        outcome["error"]["code"] = -32602


@fault("RPC-ERROR-002", before(params, "read"))
def missing_content_read_as_empty(method: str, given: Json) -> None:
    """Takes a `tool/respond` with no `content` for an empty answer."""
    if method == "tool/respond" and isinstance(given, dict):
        given.setdefault("content", "")


@fault("RPC-ERROR-002", before(params, "read"))
def missing_tools_read_as_empty(method: str, given: Json) -> None:
    """Takes a `session/tools/set` with no `tools` for an empty list."""
    if method == "session/tools/set" and isinstance(given, dict):
        given.setdefault("tools", [])


@fault("RPC-ERROR-003", around(params, "read"))
def steer_ignores_unknown_keys(proceed: Hook, method: str, given: Json) -> Json:
    """Ignores unknown keys in the params of `turn/steer` alone."""
    lenient = method == "turn/steer" and isinstance(given, dict)
    return params.pick(params.SHAPES[method], given) if lenient else proceed()


@fault("RPC-ERROR-004", around(Methods, "session_archive"))
def archive_of_unknown_session_succeeds(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Reports success for `session/archive` of a session that does not exist."""
    return proceed() if request["sessionId"] in methods.sessions else {}


@fault("RPC-ERROR-005", around(Methods, "turn_interrupt"))
def interrupt_of_unknown_session_succeeds(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Reports success for `turn/interrupt` of a session that does not exist."""
    return proceed() if request["sessionId"] in methods.sessions else {}


@known_bug("RPC-ERROR-006", around(Session, "fork"), also="RPC-FRAMING-017")
def fork_error_exits(proceed: Hook, session: Session) -> Json:
    """Exits without an answer when `session/fork` cannot build the copy."""
    try:
        return proceed()
    except Failure:
        os._exit(1)


@fault("RPC-ERROR-006", skipping(Server, "reply"), also="RPC-FRAMING-017", hangs=True)
def model_set_silent_on_broken_project(server: Server, request: Json, outcome: Object) -> bool:
    """Never answers `session/model/set` when the project's `agent.toml` cannot be read."""
    return "agent.toml" in outcome.get("error", {}).get("message", "") and request["method"] == "session/model/set"


@fault("RPC-ERROR-007", refusal("turn/steer"), also="RPC-TURN-016")
def undocumented_error_code(error: Object, methods: Methods, given: Object) -> None:
    """Refuses to steer an idle session with the code -32000."""
    if "no running turn" in error["message"] and given["sessionId"] in methods.sessions:
        error["code"] = -32000


@fault("RPC-ERROR-007", refusal("turn/interrupt"))
def kind_with_foreign_code(error: Object, methods: Methods, given: Object) -> None:
    """Gives the kind `turn_active` with -32602 when it refuses to interrupt an idle session."""
    if "no running turn" in error["message"] and given["sessionId"] in methods.sessions:
        error["data"] = {"kind": "turn_active"}


@fault("RPC-SCHEMA-001", after(schemas, "rpc_schema"))
def rpc_schema_lacks_notifications(document: Object) -> None:
    """Leaves `notifications` out of `rpc-schema`."""
    del document["notifications"]


@fault("RPC-SCHEMA-002", after(schemas, "requests"))
def rpc_schema_lacks_tool_respond(requests: Object) -> None:
    """Leaves `tool/respond` out of `rpc-schema`."""
    del requests["tool/respond"]


@fault("RPC-SCHEMA-003", rpc_event("step"), also="RPC-TURN-023")
def later_step_has_null_max(event: Object, turn: RpcTurn) -> None:
    """Sends `max: null`, which its schema forbids, in every `item/step` but a turn's first."""
    if event["index"] > 1:
        event["max"] = None


@fault("RPC-SCHEMA-003", rpc_event("tool_request_cancelled"))
def unlisted_event_on_cancel(event: Object, turn: RpcTurn) -> list[Object]:
    """Precedes a cancellation with an event of a type that its schema does not list."""
    return [{"type": "tool_request_cancelling"}, event]


@fault("RPC-SCHEMA-004", after(schemas, "requests"))
def listed_method_not_implemented(requests: Object) -> None:
    """Lists `session/compact` in `rpc-schema` without having it."""
    requests["session/compact"] = requests["session/reset"]
