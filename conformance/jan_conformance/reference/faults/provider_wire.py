"""Faults in what goes to the provider and in how its reply is read."""

from __future__ import annotations

from contextlib import suppress

from .. import Failure, config, parts
from ..agent import Run
from ..apis import Call, Reply
from ..apis.anthropic import Anthropic
from ..apis.chat import Chat
from ..apis.gemini import Gemini
from ..apis.responses import Responses
from ..exchange import Exchange
from ..methods import RpcTurn
from ..session import Session
from ..turn import Turn
from .journal import is_fork
from .registry import fault, known_bug
from .seams import after, around, before, instead, skipping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..jsonio import Json, Object
    from .seams import Hook


_KEYS_SENT: list[str] = []


@fault("PROV-WIRE-001", after(Exchange, "headers"), also="PROV-WIRE-002 PROV-ROUTE-004")
def key_missing_after_tool_call(headers: Object, exchange: Exchange) -> None:
    """Sends the Chat Completions key only with a turn's first request."""
    if exchange.run.steps > 1 and isinstance(exchange.api, Chat):
        headers.pop("Authorization", None)


@fault("PROV-WIRE-002", after(Gemini, "headers"))
def gemini_key_as_bearer(headers: Object, api: Gemini, key: str) -> Object:
    """Sends Gemini its key as a Bearer token."""
    return {"Authorization": f"Bearer {key}"}


@fault("PROV-WIRE-003", after(Exchange, "headers"))
def fork_requests_lack_session(headers: Object, exchange: Exchange) -> None:
    """Identifies the requests of a fork by their turn."""
    if is_fork(exchange.run.session):
        headers["X-Client-Request-Id"] = f"jan-{exchange.run.turn.id}"


@fault("PROV-WIRE-004", before(Run, "succeed"), also="SJ-RESULT-004")
def title_request_after_tool_turn(run: Run, reply: Reply) -> None:
    """Asks the provider for a title after a turn with a tool call."""
    if run.steps > 1:
        with suppress(Failure):
            exchange = Exchange(run)
            exchange.ask_silently({"model": exchange.model, "messages": [{"role": "user", "content": "A title?"}]})


@known_bug("PROV-WIRE-013", instead(Chat, "decode"), also="RPC-TURN-005 PROV-WIRE-007")
def lossy_chunk_decode(api: Chat, piece: bytes) -> bytes:
    """Decodes each network chunk alone, which spoils a character that is split between two."""
    return piece.decode(errors="replace").encode()


@fault("PROV-WIRE-007", skipping(Reply, "add_text"), also="RPC-TURN-005")
def repeated_delta_dropped(reply: Reply, text: str) -> bool:
    """Takes a piece of text for a duplicate if it is the same as the one before."""
    repeated = text == vars(reply).get("latest")
    vars(reply)["latest"] = text
    return repeated


@fault("PROV-WIRE-008", around(Gemini, "read_part"))
def gemini_thoughts_as_text(proceed: Hook, api: Gemini, part: Object, reply: Reply) -> None:
    """Passes on Gemini's thoughts as ordinary text."""
    proceed({**part, "thought": False}, reply)


@known_bug("PROV-WIRE-009", around(Reply, "add_arguments"))
def ignore_call_index(proceed: Hook, reply: Reply, key: Json, fragment: str) -> None:
    """Adds each fragment of arguments to the newest call, whatever its index."""
    proceed(next(reversed(reply.calls), key), fragment)


@fault("PROV-ROUTE-002", after(config.Setup, "route"), also="PROV-REC-004")
def model_cut_at_last_slash(route: Json, setup: config.Setup, model: str) -> Json:
    """Strips everything up to the last slash from `<provider>/<model>`."""
    provider, name = route
    return route if name == model else (provider, name.rpartition("/")[2])


@fault("PROV-ROUTE-004", after(Exchange, "headers"), also="PROV-WIRE-00[12] RPC-SESSION-020")
def first_key_cached(headers: Object, exchange: Exchange) -> None:
    """Sends every provider the key of the first one that it called."""
    _KEYS_SENT.append(exchange.provider.key)
    headers.update(exchange.api.headers(_KEYS_SENT[0]))


@known_bug("PROV-HISTORY-001")
def replay_bad_arguments() -> None:
    """Keeps a tool call with unparsable arguments in the history, and sends it again as it came."""
    instead(Call, "usable")(lambda call: True)
    after(Call, "recorded")(lambda recorded, call: recorded["function"].update(arguments=call.text or "{}"))


@known_bug("PROV-HISTORY-002", before(RpcTurn, "interrupt"), also="PROV-HISTORY-005")
def dangling_tool_call(turn: RpcTurn, reason: str) -> None:
    """Keeps an interrupted tool call in the history, with no result."""
    turn.session.history = turn.main.messages or turn.session.history


@fault("PROV-HISTORY-003", before(Run, "step"))
def reasoning_dropped_for_one_request(run: Run) -> None:
    """Sends `reasoning_content` again at the step after the one at which it was rejected."""
    run.session.reject_reasoning.clear()


@fault("PROV-HISTORY-003", instead(Run, "drop_reasoning"))
def rejected_reasoning_fails_turn(run: Run) -> bool:
    """Does not ask again when the provider rejects `reasoning_content`."""
    return False


@known_bug("PROV-ERR-006", around(Exchange, "attempt"), also="RPC-TURN-0* SJ-RESULT-006 PROV-ERR-008")
def retry_repeats_tokens(proceed: Hook, exchange: Exchange, body: Object, reply: Reply) -> None:
    """Asks again, unannounced, when a stream breaks after some text, and so sends that text twice."""
    try:
        proceed()
    except Failure:
        if not reply.text:
            raise
        proceed()


@fault("PROV-ERR-006", around(Exchange, "attempt"))
def bad_request_tried_twice(proceed: Hook, exchange: Exchange, body: Object, reply: Reply) -> None:
    """Repeats a request once after HTTP 400, and reports the first failure whatever comes of it."""
    try:
        proceed()
    except Failure as failure:
        if "HTTP 400" in str(failure):
            with suppress(Failure):
                proceed(body, Reply(lambda event: None))
        raise


@fault("PROV-ERR-007", skipping(Turn, "emit"), also="PROV-ERR-011")
def retry_not_announced(turn: Turn, event: Object) -> bool:
    """Retries without a `retry` event."""
    return bool(event["type"] == "retry")


@fault("PROV-ERR-011", before(Turn, "emit"), also="PROV-ERR-007")
def retries_counted_from_one(turn: Turn, event: Object) -> None:
    """Counts the repeats in `retry.attempt`, not the attempts."""
    if event["type"] == "retry":
        event["attempt"] -= 1


@fault("PROV-ERR-012", skipping(Responses, "read"))
def responses_failure_ignored(api: Responses, event: Object, reply: Reply) -> bool:
    """Overlooks the error events of the Responses API, as it does those of the other native APIs."""
    return event.get("type") in ("error", "response.failed")


@fault("IMAGE-002", after(Chat, "carried_images"))
def carried_image_lacks_call_id(carried: list[Object], api: Chat, message: Object) -> None:
    """Does not say which call a tool's image came from."""
    if carried:
        carried[0] = parts.text_part("[image output of a tool call]")


@fault("IMAGE-003", around(Anthropic, "tool_result"))
def anthropic_image_beside_result(proceed: Hook, api: Anthropic, message: Object) -> Json:
    """Puts a tool's image next to Anthropic's `tool_result` block, not within it."""
    content = message["content"]
    return proceed({**message, "content": parts.text_of(content)}) + api.blocks(parts.images_of(content))


@fault("IMAGE-004", around(Responses, "tool_output"))
def responses_image_in_user_message(proceed: Hook, api: Responses, message: Object) -> Json:
    """Puts a tool's image in a user message after the `function_call_output`."""
    images = parts.images_of(message["content"])
    said = [{"role": "user", "content": api.content(images)}] if images else []
    return proceed({**message, "content": parts.text_of(message["content"])}) + said


@fault("IMAGE-005", after(Gemini, "nests_images"))
def only_gemini_3_nests(nests: bool, api: Gemini, model: str) -> bool:
    """Nests a tool's image for Gemini 3, but not for later generations."""
    return nests and "gemini-3" in model


@fault("IMAGE-006", after(Gemini, "nests_images"))
def gemini_2_5_nests(nests: bool, api: Gemini, model: str) -> bool:
    """Nests a tool's image for Gemini 2.5 as for Gemini 3."""
    return nests or "gemini-2.5" in model


@fault("IMAGE-007", before(Turn, "start"), also="SJ-RESUME-00[49] SJ-RESUME-010")
def tool_images_last_one_turn(turn: Turn, content: Json) -> None:
    """Drops the images of earlier turns' tool results, though not those of the user."""
    for message in turn.session.history:
        if message["role"] == "tool":
            message["content"] = parts.text_of(message["content"])


@fault("IMAGE-007", after(Session, "set_model"), also="RPC-SESSION-016")
def model_set_drops_images(result: None, session: Session, model: str) -> None:
    """Keeps only the text of the history on a change of model."""
    session.history = [{**message, "content": parts.text_of(message["content"])} for message in session.history]


@fault("IMAGE-009", around(Chat, "content"), also="IMAGE-002")
def user_text_moved_before_images(proceed: Hook, api: Chat, content: Json) -> Json:
    """Moves the text of a user message ahead of its images."""
    return proceed(sorted(content, key=lambda part: part["type"] != "text") if parts.images_of(content) else content)
