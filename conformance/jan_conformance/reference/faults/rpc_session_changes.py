"""Faults in changing, resetting and forking an RPC session."""

from __future__ import annotations

from .. import Failure, config
from ..methods import Methods, TurnActive
from ..session import Session
from ..turn import Turn
from ..web import Connection
from .journal import past
from .registry import fault
from .seams import after, around, before, instead, kind_of, refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook


_FIRST_VIEW: dict[str, Object] = {}


@fault("RPC-SESSION-011", after(Methods, "session_tools_get"))
def tools_get_cached(view: Object, methods: Methods, request: Object) -> Object:
    """Repeats its first answer to `session/tools/get` ever after."""
    return _FIRST_VIEW.setdefault(request["sessionId"], view)


def _set_tools_keeping(field: str, proceed: Hook, session: Session) -> Object:
    old = {tool.name: getattr(tool, field) for tool in session.host_tools}
    proceed()
    for tool in session.host_tools:
        setattr(tool, field, old.get(tool.name, getattr(tool, field)))
    return session.tools_view()


@fault("RPC-SESSION-012", around(Methods, "session_tools_set"))
def empty_tools_set_ignored(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Keeps the old host tools when `session/tools/set` is given none."""
    return proceed() if request["tools"] else methods.idle_session(request, TurnActive).tools_view()


@fault("RPC-SESSION-012", around(Methods, "session_tools_set"))
def redeclared_tool_keeps_old_schema(proceed: Hook, methods: Methods, request: Object) -> Object:
    """Keeps a tool's old `parameters` when `session/tools/set` declares the same name again."""
    return _set_tools_keeping("parameters", proceed, methods.session(request))


@fault("RPC-SESSION-012", around(Methods, "session_tools_set"), also="RPC-PERMISSION-00[123]")
def redeclared_tool_keeps_old_capability(proceed: Hook, methods: Methods, request: Object) -> Object:
    """Keeps a tool's old `capability` when `session/tools/set` declares the same name again."""
    return _set_tools_keeping("capability", proceed, methods.session(request))


@fault("RPC-SESSION-013", refusal("session/tools/set"))
def tools_set_duplicate_untyped(error: Object, methods: Methods, given: Object) -> None:
    """Leaves out the kind when `session/tools/set` refuses a duplicate name."""
    if "twice" in error["message"]:
        error["data"] = None


@fault("RPC-SESSION-014", refusal("session/tools/set"))
def refused_tools_set_clears_tools(error: Object, methods: Methods, given: Object) -> None:
    """Has already dropped the old host tools when it refuses the new ones."""
    if kind_of(error) == "invalid_tools":
        methods.session(given).host_tools = []


@fault("RPC-SESSION-015", around(Methods, "session_model_set"), also="RPC-SESSION-019 PROV-ROUTE-002")
def second_model_set_has_no_effect(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Confirms a session's second `session/model/set` but stays on the model of the first."""
    session = methods.session(request)
    model, result = session.model, proceed()
    if "session/model/set" in past(session):
        session.model = model
    return result


@fault("RPC-SESSION-016", after(Session, "set_model"))
def model_set_forgets_permissions(result: None, session: Session, model: str) -> None:
    """Goes back to the default `permissions` on a change of model."""
    session.host_gate = False


@fault("RPC-SESSION-016", after(Session, "set_model"))
def model_set_forgets_subagents(result: None, session: Session, model: str) -> None:
    """Goes back to the default `subagents` on a change of model."""
    session.subagents = session.builtins


@fault("RPC-SESSION-016", after(Session, "set_model"), also="RPC-SESSION-034")
def model_set_drops_tool_messages(result: None, session: Session, model: str) -> None:
    """Takes tool calls and their results out of the history on a change of model."""
    session.history = [message for message in session.history if not message.keys() & {"tool_calls", "tool_call_id"}]


@fault("RPC-SESSION-017", before(Methods, "session_model_set"))
def model_prefix_accepted(methods: Methods, request: Object) -> None:
    """Accepts the beginning of a listed model's id as that model."""
    providers = methods.session(request).setup.providers.values()
    listed = sorted(model for provider in providers for model in provider.models)
    request["model"] = next(
        (m for m in listed if request["model"] and m.startswith(request["model"])), request["model"]
    )


@fault("RPC-SESSION-018", refusal("session/model/set"))
def refused_model_kept(error: Object, methods: Methods, given: Object) -> None:
    """Switches to an unlisted model even as it refuses it."""
    if "No upstream" in error["message"]:
        methods.session(given).model = given["model"]


@fault("RPC-SESSION-019", after(config.Setup, "route"), also="PROV-ROUTE-002 PROV-REC-004")
def unlisted_model_goes_to_first_provider(route: Json, setup: config.Setup, model: str) -> Json:
    """Sends `<provider>/<model>` to the first provider if the named one does not list the model."""
    provider, name = route
    return route if name in provider.models else (next(iter(setup.providers.values())), name)


@fault("RPC-SESSION-020", before(Session, "set_model"))
def model_set_tries_the_key(session: Session, model: str) -> None:
    """Has `session/model/set` list the provider's models with its key, and fail if the key is refused."""
    provider, _ = session.setup.route(model)
    with Connection(Turn(session), f"{provider.base_url}/models") as connection:
        if connection.request("GET", {"Authorization": f"Bearer {provider.key}"}) in (401, 403):
            raise Failure(f"the key of '{provider.name}' was refused")


@fault("RPC-SESSION-021", after(Session, "reset"))
def reset_restores_default_model(result: None, session: Session) -> None:
    """Goes back to the default model on `session/reset`."""
    session.model = session.setup.default_model()


@fault("RPC-SESSION-021", instead(Session, "reset"))
def reset_keeps_first_message(session: Session) -> None:
    """Keeps a session's first message on `session/reset`, as if it were the system prompt."""
    del session.history[1:]


@fault("RPC-SESSION-022", after(Session, "fork"))
def fork_forgets_system_prompt(copy: Session, original: Session) -> None:
    """Gives a fork the default system prompt."""
    copy.system_prompt = None


@fault("RPC-SESSION-022", after(Session, "fork"))
def fork_forgets_permissions(copy: Session, original: Session) -> None:
    """Gives a fork the default `permissions`."""
    copy.host_gate = False


@fault("RPC-SESSION-023", after(Session, "fork"), also="RPC-SESSION-010")
def fork_shares_history(copy: Session, original: Session) -> None:
    """Lets a fork and its original share one history until either completes a turn."""
    copy.history = original.history


@fault("RPC-SESSION-023", after(Session, "fork"))
def fork_takes_default_model(copy: Session, original: Session) -> None:
    """Starts a fork on the default model."""
    copy.model = copy.setup.default_model()
