"""Steps and values that the cases on subagents share."""

from jan_conformance.api import Child, Json, Model, Request, Step, Turn, call, dispatch, hold, reader

from .common import MOVE, among

HOST_ONLY: Json = {"tools": [reader("look"), MOVE], "builtins": False, "subagents": True}


class Parent:
    """A main run that dispatches these children and then waits for the model, until the case says what it does next."""

    def __init__(self, model: Model, *children: Child) -> None:
        self._model, self._children, self._held = model, children, hold()
        model.reply(dispatch(*children))
        # A held reply is fixed before a child has a name, so this one only leads to a further request.
        model.reply(self._held, call("list_subagents"), when=self.sent)

    def sent(self, request: Request) -> bool:
        return not any(child.sent(request) for child in self._children)

    def then(self, *steps: Step) -> None:
        self._model.reply(*steps, when=self.sent)
        self._held.release()


def wrapped(turn: Turn, tag: str) -> list[Json]:
    """The `subagent` events that hold an event of this type."""
    return [outer for outer in turn.events("subagent") if outer["event"].get("type") == tag]


def beyond_the_host(names: list[str]) -> set[str]:
    return {name for name in names if not among([name], "look", "move")}
