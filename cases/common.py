"""Steps and values that the cases of several topics share."""

import json
from collections.abc import Iterable
from typing import Any

from jan_conformance.api import (
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    Child,
    Json,
    Rpc,
    Session,
    Turn,
    call,
    dispatch,
    hold,
    reader,
    received,
    tool,
)

MIB = 1 << 20
HELLO = {"protocolVersion": 1, "clientInfo": {"name": "jan-conformance", "version": "1"}}
APIS = {"chat": CHAT, "messages": MESSAGES, "responses": RESPONSES, "gemini": GEMINI}
NATIVE_APIS = ["messages", "responses", "gemini"]
UNKNOWN_SESSION = "7c1e5f0a-3b7d-4c52-9a64-0d2f8e6b1c93"
MOVE = tool("move", capability="actuator")

FLAWS: dict[str, list[Json]] = {
    "reserved": [tool("read")],
    "duplicate": [tool("echoed"), tool("echoed")],
    "unknown-key": [tool("faulty", colour="red")],
    "parameters": [tool("faulty", parameters="object")],
}
"""The four ways in which the docs say that a set of declarations is refused."""


def among(names: Iterable[Any], *declared: str) -> list[str]:
    """Those of the `declared` host tools that `names` advertises, under any prefix."""
    advertised = [name for name in names if isinstance(name, str)]
    return [short for short in declared if any(name.rpartition("__")[2] == short for name in advertised)]


def function(spec: Json) -> Json:
    """The name and schema in a `toolSpecs` entry. The docs do not say how deep they lie."""
    found: Json = spec.get("function", spec)
    return found


def spec_names(result: Json) -> list[Any]:
    return received([function(spec).get("name") for spec in result["toolSpecs"]])


def in_order(text: str, *pieces: str) -> list[str]:
    """The pieces that occur in `text`, in the order in which they first do."""
    return sorted((piece for piece in pieces if piece in text), key=text.index)


def canonical(value: Any) -> str:
    """Compact JSON with sorted keys. Unlike `==`, comparing these tells `0` from `false`."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def line(frame: Any, size: int = 0) -> bytes:
    """A frame as unescaped UTF-8, padded to `size` bytes with spaces between its tokens."""
    data = json.dumps(frame, ensure_ascii=False).encode()
    return data[:1] + b" " * (size - len(data)) + data[1:]


def shares(total: int, cap: int) -> list[int]:
    """Sizes that add up to `total`, each of them below `cap`."""
    count = total // cap + 1
    return [(total + n) // count for n in range(count)]


def failed_calls(turn: Turn) -> list[str]:
    """The ids of the calls whose `tool_result` is an error, sorted, since results come as the calls end."""
    return sorted(str(event["id"]) for event in turn.events("tool_result") if event.get("is_error") is True)


def saved(session: Session, marker: str) -> list[str]:
    """The files that hold `marker`, among those that are named after the session or lie in a `threads` folder."""
    lab = session.rpc.lab
    paths = [path for root in (lab.home / ".jan", lab.project) for path in root.rglob("*") if path.is_file()]
    threads = [path for path in paths if "threads" in path.parts or session.id in str(path)]
    return sorted(str(path.relative_to(lab.home.parent)) for path in threads if marker.encode() in path.read_bytes())


HISTORY = ["the-question", "the-remark", "the-argument", "the-result", "the-answer"]


async def make_history(session: Session) -> None:
    """Run a turn that puts each marker of `HISTORY` into another kind of message. The session needs the tool `look`."""
    session.rpc.lab.model.reply("the-remark", call("look", {"at": "the-argument"}))
    session.rpc.lab.model.reply("the-answer")
    await session.serve_turn("the-question", "the-result")


async def remembered(session: Session) -> list[str]:
    """The markers of `HISTORY` that the session's next turn sends to the model."""
    await session.run_turn()
    return [marker for marker in HISTORY if session.rpc.lab.model.last.mentions(marker)]


async def calling(session: Session, *names: str) -> Turn:
    """Start a turn in which the model calls these tools in one reply, with the arguments {"n": 0}, {"n": 1}, ..."""
    session.rpc.lab.model.reply(*(call(name, {"n": n}) for n, name in enumerate(names)))
    return await session.start_turn()


WAITS = ["call", "model", "mid-stream", "prompt", "approved-call", "second-request", "subagent"]
"""Where a turn can be left waiting."""


async def waiting_turn(rpc: Rpc, wait: str, **options: Any) -> tuple[Session, Turn]:
    """A new session with a turn that cannot go on by itself. Whatever it has asked of the client has arrived."""
    options |= {"subagents": True} if wait == "subagent" else {}
    session, held = await rpc.start_session(tools=[reader("look"), MOVE], **options), hold()
    if wait in ("model", "mid-stream"):
        rpc.lab.model.reply(*(["Half a"] if wait == "mid-stream" else []), held)
        turn = await session.start_turn()
        await turn.reaches(held)
        return session, turn
    if wait == "subagent":
        rpc.lab.model.reply(dispatch(child := Child(rpc.lab.model)))
        child.reply(held)
        turn = await session.start_turn()
        await child.asks(turn)
        await rpc.allow_time(lambda: turn.text)
        return session, turn
    turn = await calling(session, "move" if wait in ("prompt", "approved-call") else "look")
    await (turn.prompt() if wait == "prompt" else turn.tool_request())
    if wait == "second-request":
        rpc.lab.model.reply(held)
        await turn.requests[0].respond()
        await turn.reaches(held)
    return session, turn


def params_for(rpc: Rpc, session_id: str) -> dict[str, Json]:
    """Well-formed params for each method but `initialize`. In this order, each can succeed if its ids are real."""
    about = {"sessionId": session_id}
    return {
        "session/start": rpc.session_params(),
        "session/list": {},
        "session/resume": about,
        "session/fork": about,
        "session/tools/get": about,
        "session/tools/set": {**about, "tools": [reader("look")]},
        "session/model/set": {**about, "model": CHAT.model},
        "session/reset": about,
        "turn/start": {**about, "input": "hello"},
        "turn/steer": {**about, "input": "go left"},
        "tool/respond": {"requestId": "never-issued", "content": "done"},
        "permission/respond": {"requestId": "never-issued", "decision": "deny"},
        "turn/interrupt": about,
        "session/archive": about,
    }
