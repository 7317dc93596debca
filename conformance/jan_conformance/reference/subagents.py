"""Delegation: children run beside their parent, on its model and host tools, with a conversation of their own."""

from __future__ import annotations

from . import Failure, argcheck, builtin, jsonio
from .agent import Run
from .jsonio import present
from .session import names, next_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .apis import Reply
    from .jsonio import Object

AGENTS = ("general", "explore", "research", "review", "debug")
MAIN_AGENT = "main"
# No child is offered the first, and `allowed_tools` does not take away the second.
WITHHELD = {"memory"}
ALWAYS_ALLOWED = {"skill_list", "skill_read"}


class Child(Run):
    id: str

    def __init__(self, parent: Run, name: str, entry: Object) -> None:
        super().__init__(parent.turn)
        self.parent = parent
        self.name = name
        self.task: str = entry["task"]
        self.allowed = self.resolve_names(entry.get("allowed_tools", [])) or None
        self.granted: set[str] = set()
        self.id = next_id("sub").replace("-", f"-{self.name}-", 1)

    def resolve_names(self, listed: list[str]) -> list[str]:
        """A host tool may be listed by its declared name."""
        declared = {tool.name: tool.advertised for tool in self.session.host_tools}
        return [declared.get(name, name) for name in listed]

    def tagged(self, tag: str, **fields: object) -> Object:
        return present(type=tag, run_id=self.id, name=self.name, **fields)

    def emit(self, event: Object) -> None:
        self.turn.emit(self.tagged("subagent", event=event))

    def grants(self) -> set[str]:
        return self.granted

    def publish(self) -> None:
        """A child's transcript is neither shown nor kept."""

    def system_prompt(self) -> str:
        return f"{self.session.default_prompt()}\nYou are the subagent '{self.name}'. Do the task and report back."

    def inherits(self, tool: str) -> bool:
        return tool not in WITHHELD and (self.allowed is None or tool in self.allowed or tool in ALWAYS_ALLOWED)

    def specs(self) -> list[Object]:
        offered = self.session.builtin_specs() + self.session.mcp_specs() + self.session.host_specs()
        inherited = [spec for spec in offered if self.inherits(spec["function"]["name"])]
        return builtin.child_specs() + inherited if self.session.builtins else inherited

    def opening(self) -> list[Object]:
        return [{"role": "user", "content": self.task}]

    def step_cap(self) -> int:
        return 0

    def read_inbox(self) -> None:
        for text in self.inbox:
            self.emit({"type": "agent_message", "from": MAIN_AGENT, "to": self.name, "text": text})
        super().read_inbox()

    def launch(self) -> None:
        self.parent.children[self.id] = self
        if place := self.place_in_queue():
            self.turn.emit(self.tagged("subagent_queued", task=self.task, waiting=place))
        self.worker = self.turn.spawn(self.conduct)

    def place_in_queue(self) -> int:
        """Counts from 1. A child that may run has 0."""
        return max(0, list(self.parent.children).index(self.id) + 1 - self.session.setup.max_parallel_subagents)

    def conduct(self) -> None:
        """The child announces itself, so its start can follow the result of the call that dispatched it."""
        while self.place_in_queue():
            self.turn.pause()
        self.turn.emit(self.tagged("subagent_start", task=self.task))
        super().conduct()

    def succeed(self, reply: Reply) -> None:
        self.end(f"finished:\n{reply.text}", None)

    def fail(self, message: str) -> None:
        self.end(f"failed:\n{message}", message)

    def end(self, outcome: str, error: str | None) -> None:
        self.leave(error)
        self.parent.remind(f"Subagent {self.name} {outcome}")

    def stop(self, error: str | None) -> None:
        """Drops the child wherever it is. The parent gets no note, and a host call of the child is not withdrawn."""
        self.turn.cancel(self.worker)
        self.leave(error)

    def leave(self, error: str | None) -> None:
        if self.parent.children.pop(self.id, None):
            self.turn.emit(self.tagged("subagent_end", error=error))
            self.turn.wake()


def check_agent(agent: str) -> None:
    if agent not in AGENTS:
        raise Failure(f"no subagent '{agent}' is defined")


def free_name(agent: str, taken: list[str]) -> str:
    numbered = (f"{agent}-{number}" for number in range(2, len(taken) + 2))
    return next(name for name in (agent, *numbered) if name not in taken)


def dispatch(parent: Run, arguments: Object) -> str:
    """One bad entry refuses the whole call."""
    if problems := argcheck.problems(arguments, builtin.dispatch_parameters()):
        raise Failure(f"cannot dispatch: {'; '.join(problems)}")
    children: dict[str, Child] = {}
    for entry in arguments["subagents"]:
        agent = required(entry, builtin.CHILD_KEY)
        check_agent(agent)
        required(entry, "task")
        child = Child(parent, free_name(agent, [*parent.dispatched, *children]), entry)
        if child.allowed and not names(child.specs()):
            raise Failure("allowed_tools names no tool that this session has")
        children[child.name] = child
    parent.dispatched |= children
    for child in children.values():
        child.launch()
    return f"Started in the background: {', '.join(children)}"


def required(arguments: Object, key: str) -> str:
    text = builtin.text_argument(arguments, key)
    if not jsonio.trim(text):
        raise Failure(f"the argument '{key}' is blank")
    return text


def message_main_agent(child: Child, text: str) -> str:
    event = {"type": "agent_message", "from": child.name, "to": MAIN_AGENT, "text": text}
    child.parent.remind(f"Subagent {child.name} says:\n{text}", event)
    return "Sent"


def steer(parent: Run, tool: str, arguments: Object) -> str:
    name = required(arguments, "name")
    if name not in parent.dispatched:
        raise Failure(f"no subagent is named '{name}'")
    child = parent.dispatched[name]
    if child.id not in parent.children:
        return f"Subagent {name} has already finished"
    if tool == "stop_subagent":
        child.stop("stopped by the main agent")
        return f"Stopped {name}"
    child.post(required(arguments, "message"))
    return "Sent"


def execute(run: Run, name: str, arguments: Object) -> str:
    if not run.session.subagents or isinstance(run, Child) != (name == "message_main_agent"):
        raise Failure(f"tool '{name}' is not available to this agent")
    if isinstance(run, Child):
        return message_main_agent(run, required(arguments, "message"))
    if name == "dispatch_subagent":
        return dispatch(run, arguments)
    if name == "list_subagents":
        return "\n".join(AGENTS)
    return steer(run, name, arguments)
