"""Faults in how RPC sessions are started, listed and saved, and in their history."""

from __future__ import annotations

import os

from .. import Failure, config, jsonio, memory, params
from ..agent import Run, note
from ..apis import Reply
from ..methods import Busy, Methods, RpcTurn
from ..session import Session
from .journal import is_fork, past, was_here
from .registry import fault
from .seams import after, around, before, instead, refusal, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook


@fault("RPC-SESSION-001", after(Methods, "session_start"))
def empty_tool_specs_omitted(result: Object, *_: object) -> None:
    """Leaves `toolSpecs` out of the result of `session/start` when it is empty."""
    if not result["toolSpecs"]:
        del result["toolSpecs"]


@fault("RPC-SESSION-001", after(Methods, "session_start"))
def default_model_reported_as_null(result: Object, methods: Methods, request: Object) -> None:
    """Echoes the `model` that it was given, which is null when the default is used."""
    result["model"] = request["model"]


@fault("RPC-SESSION-002", before(params, "read"))
def default_permissions_refused(method: str, given: Json) -> None:
    """Refuses `permissions: "jan"` when it is spelled out."""
    if method == "session/start" and isinstance(given, dict) and given.get("permissions") == "jan":
        raise Failure("permissions must be host")


@fault("RPC-SESSION-003", before(Methods, "register"), also="RPC-SESSION-030")
def session_slots_reused(methods: Methods, session: Session) -> None:
    """Has room for eight sessions, and gives the ninth the id of the first."""
    if len(methods.sessions) >= 8:
        session.id = next(iter(methods.sessions))


@fault("RPC-SESSION-004", before(Methods, "session_start"))
def file_accepted_as_cwd(methods: Methods, request: Object) -> None:
    """Accepts a file as `cwd`, and uses its folder."""
    if os.path.isfile(request["cwd"]):
        request["cwd"] = os.path.dirname(request["cwd"])


@fault("RPC-SESSION-005")
def host_tool_count_stale() -> None:
    """Lists the number of host tools that a session began with, whatever was set since."""
    counts: dict[str, int] = {}
    before(Methods, "register")(lambda methods, session: counts.update({session.id: len(session.host_tools)}))
    after(Methods, "listing")(lambda entry, methods, session: entry.update(hostTools=counts[session.id]))


@fault("RPC-SESSION-005", after(Methods, "listing"))
def fork_lists_no_host_tools(entry: Object, methods: Methods, session: Session) -> None:
    """Does not count the host tools that a fork inherited."""
    if is_fork(session) and "session/tools/set" not in past(session):
        entry["hostTools"] = 0


@fault("RPC-SESSION-006", before(RpcTurn, "complete"))
def turns_count_model_steps(turn: RpcTurn, *_: object) -> None:
    """Counts each model step as a turn."""
    turn.session.turns += max(turn.main.steps - 1, 0)


@fault("RPC-SESSION-007", after(Methods, "session_resume"))
def resume_reports_default_model(result: Object, methods: Methods, request: Object) -> None:
    """Has `session/resume` report the configured default in place of the session's model."""
    result["model"] = methods.session(request).setup.default_model()


@fault("RPC-SESSION-008", around(Methods, "session_resume"))
def resume_finds_saved_threads(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Resumes a session of another process if its thread is on disk."""
    from glob import escape, glob

    saved = glob(
        os.path.join(escape(config.home()), "projects", "*", "threads", escape(request["sessionId"]), "*.json")
    )
    if saved and request["sessionId"] not in methods.sessions and not was_here(request["sessionId"]):
        with open(saved[0], "rb") as file:
            return {"sessionId": request["sessionId"], "model": jsonio.loads(file.read())["model"], "turns": 1}
    return proceed()


@fault("RPC-SESSION-009", around(Methods, "session_archive"), also="RPC-SESSION-030 RPC-ERROR-004")
def used_session_survives_archive(proceed: Hook, methods: Methods, request: Object) -> Json:
    """Keeps a session open after `session/archive` if it has had a turn."""
    return {} if methods.idle_session(request, Busy).turns else proceed()


@fault("RPC-SESSION-010", before(RpcTurn, "start"), also="IMAGE-007")
def history_keeps_last_turn_only(turn: RpcTurn, content: Json) -> None:
    """Sends the model only the latest of a session's earlier turns."""
    history = turn.session.history
    del history[: max((index for index, message in enumerate(history) if message["role"] == "user"), default=0)]


@fault("RPC-SESSION-010", before(Methods, "register"), also="RPC-SESSION-027")
def new_session_inherits_history(methods: Methods, session: Session) -> None:
    """Starts a session with the history of the one that was opened before it."""
    if methods.sessions and not session.history:
        session.history = list([*methods.sessions.values()][-1].history)


@fault("RPC-SESSION-010", before(RpcTurn, "complete"))
def failed_turn_wipes_history(turn: RpcTurn, stop_reason: str, error: str | None) -> None:
    """Loses a session's earlier turns when one fails."""
    if stop_reason == "error":
        turn.session.history = []


@fault("RPC-SESSION-010", before(RpcTurn, "interrupt"))
def interrupt_wipes_history(turn: RpcTurn, reason: str) -> None:
    """Loses a session's earlier turns when one is interrupted."""
    turn.session.history = []


@fault("RPC-SESSION-010", after(Methods, "session_tools_set"), after(Methods, "session_resume"))
def session_rebuilt_without_history(result: Object, methods: Methods, request: Object) -> None:
    """Loses a session's history at `session/tools/set` and `session/resume`."""
    methods.session(request).history = []


@fault("RPC-SESSION-010", after(Reply, "message"))
def text_before_call_forgotten(message: Object, reply: Reply) -> None:
    """Leaves out of the history what the model said along with a tool call."""
    if "tool_calls" in message:
        message["content"] = None


@fault("RPC-SESSION-024", after(Run, "system_prompt"))
def system_prompt_trimmed(prompt: str, run: Run) -> str:
    """Trims the whitespace around a `systemPrompt`."""
    return prompt.strip()


@fault("RPC-SESSION-024", after(Session, "reset"))
def reset_forgets_system_prompt(result: None, session: Session) -> None:
    """Goes back to the default system prompt on `session/reset`."""
    session.system_prompt = None


@fault("RPC-SESSION-025", before(Methods, "session_start"))
def newline_system_prompt_accepted(methods: Methods, request: Object) -> None:
    """Refuses a `systemPrompt` of spaces, but accepts one of tabs or line feeds."""
    if (prompt := request["systemPrompt"]) and prompt.strip(" ") and not prompt.strip():
        request["systemPrompt"] = None


@fault("RPC-SESSION-026", around(memory, "remember"))
def ephemeral_answers_remembered(proceed: Hook, session: Session, answer: str) -> None:
    """Indexes the answers of an ephemeral session, so that later sessions recall them."""
    ephemeral, session.ephemeral = session.ephemeral, False
    proceed()
    session.ephemeral = ephemeral


@fault("RPC-SESSION-026", before(RpcTurn, "abandon"))
def ephemeral_saved_at_shutdown(turn: RpcTurn) -> None:
    """Saves an ephemeral session whose turn is cut off by the end of stdin."""
    turn.session.ephemeral = False


@fault("RPC-SESSION-027", instead(Session, "recalls"))
def recall_despite_system_prompt(session: Session) -> bool:
    """Recalls earlier answers into a session that has a `systemPrompt`."""
    return not session.ephemeral


@fault("RPC-SESSION-028", skipping(Session, "save"))
def fork_never_saved(session: Session) -> bool:
    """Saves no thread for a fork."""
    return is_fork(session)


@fault("RPC-SESSION-029", after(Session, "fork"))
def fork_forgets_ephemeral(copy: Session, original: Session) -> None:
    """Makes the fork of an ephemeral session an ordinary one."""
    copy.ephemeral = False


@fault("RPC-SESSION-030", after(Methods, "session_list"))
def list_omits_forks(result: Object, methods: Methods, request: Object) -> None:
    """Leaves forks out of `session/list`."""
    result["sessions"] = [entry for entry in result["sessions"] if not is_fork(methods.sessions[entry["id"]])]


@fault("RPC-SESSION-030", after(Methods, "session_list"), also="RPC-BUSY-007")
def list_omits_busy_session(result: Object, methods: Methods, request: Object) -> None:
    """Leaves a session out of `session/list` while its turn runs."""
    result["sessions"] = [entry for entry in result["sessions"] if not methods.is_busy({"sessionId": entry["id"]})]


@fault("RPC-SESSION-031", refusal("session/fork"), also="RPC-SESSION-030")
def failed_fork_closes_source(error: Object, methods: Methods, given: Object) -> None:
    """Loses the original when its fork cannot be set up."""
    if "agent.toml" in error["message"]:
        del methods.sessions[given["sessionId"]]


@fault("RPC-SESSION-032", before(Methods, "register"), also="PROV-ROUTE-004")
def providers_shared_by_name(methods: Methods, session: Session) -> None:
    """Has one table of providers, so a new session's replaces that of the same name in another project."""
    for other in methods.sessions.values():
        other.setup.providers |= session.setup.providers


@fault("RPC-SESSION-033", after(Session, "recalls"), also="RPC-SESSION-026")
def model_set_turns_recall_on(recalls: bool, session: Session) -> bool:
    """Recalls earlier answers into an ephemeral session once its model has been changed."""
    return recalls or (session.system_prompt is None and "session/model/set" in past(session))


@fault("RPC-SESSION-034", after(Session, "set_model"))
def model_change_noted_in_history(result: None, session: Session, model: str) -> None:
    """Opens the history with a note on the change of model, which spoils the cached prefix."""
    if session.history:
        session.history.insert(0, {"role": "user", "content": note("The model was changed.")})


@fault("RPC-SESSION-036", skipping(Session, "recalls"))
def recall_waits_for_second_turn(session: Session) -> bool:
    """Recalls nothing into a session's first turn."""
    return not session.turns
