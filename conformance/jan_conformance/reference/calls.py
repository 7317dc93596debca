"""The tool calls of one model reply: policy, permission, execution and results."""

from __future__ import annotations

from . import Failure, argcheck, builtin, parts
from .jsonio import present
from .session import names
from .turn import Answer, Pending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .agent import Run
    from .apis import Call
    from .hosttools import HostTool
    from .jsonio import Object

_SUBAGENT_TOOLS = ("dispatch_subagent", "message_main_agent", *builtin.DELEGATION_TOOLS)


class Batch:
    def __init__(self, run: Run, calls: list[Call], truncated: bool = False) -> None:
        self.owner = run
        self.turn = run.turn
        self.session = run.session
        self.calls = calls
        self.truncated = truncated

    def run(self) -> list[Object]:
        """Runs every call and returns the tool messages. The model never hears again of a call that was unusable."""
        for call in self.calls:
            self.owner.emit({"type": "tool_call", "id": call.id, "name": call.name, "args": call.given()})
        messages = self.collect()
        return [messages[call] for call in self.calls if call.usable()]

    def collect(self) -> dict[Call, Object]:
        """Each call's tool message, in the order in which the calls end. Each is reported as soon as it ends."""
        usable = [call for call in self.calls if call.usable()]
        groups = [[call] for call in usable if not self.concurrent(call)]
        groups.append([call for call in usable if self.concurrent(call)])
        groups.append([call for call in self.calls if call not in usable])
        return {call: message for group in groups for call, message in self.together(group).items()}

    def together(self, calls: list[Call]) -> dict[Call, Object]:
        begun = {call: self.begin(call) for call in calls}
        messages = {}
        while begun:
            ended = [call for call, state in begun.items() if not isinstance(state, Pending) or state.outcome]
            for call in ended:
                messages[call] = self.report(call, self.resolve(begun.pop(call)))
            if not ended:
                self.turn.pause()
        return messages

    def concurrent(self, call: Call) -> bool:
        tool = self.session.host_tool(call.name)
        return tool is not None and tool.capability == "read"

    def resolve(self, outcome: Answer | Pending) -> Answer:
        answer: Answer = self.turn.outcome(outcome) if isinstance(outcome, Pending) else outcome
        return answer

    def begin(self, call: Call) -> Answer | Pending:
        try:
            arguments = call.arguments()
            if self.truncated:
                raise Failure(f"the reply was cut off at its length limit, so tool '{call.name}' was not run")
            if not call.usable():
                raise Failure(f"the call of tool '{call.name}' needs an id, and a JSON object as its arguments")
            self.check_policy(call)
            if tool := self.session.host_tool(call.name):
                return self.call_host(tool, arguments)
            return Answer(self.call_own(call.name, arguments))
        except Failure as failure:
            return Answer(str(failure), is_error=True)

    def check_policy(self, call: Call) -> None:
        if self.session.setup.denies(call.name):
            raise Failure(f"tool '{call.name}' denied by project policy")
        self.check_offered(call)

    def check_offered(self, call: Call) -> None:
        if call.name not in names(self.owner.tools):
            raise Failure(f"tool '{call.name}' is not available to this agent")

    def host_prompts(self, tool: HostTool) -> bool:
        if self.session.host_gate or tool.capability == "read":
            return False
        return tool.capability == "actuator" or not self.session.auto_approve

    def own_prompts(self) -> bool:
        return not self.session.auto_approve

    def seek_permission(self, name: str, kind: str, path: object = None) -> None:
        # One grant covers every built-in that writes.
        grant = kind if kind == "write" else name
        if grant in self.owner.grants():
            return
        fields = {
            "tool_name": name,
            "capability": "run" if kind == "mcp" else kind,
            "prompt_kind": kind,
            "path": path if isinstance(path, str) else None,
        }
        decision = self.turn.prompt(self.owner, fields)
        if decision == "deny":
            raise Failure(f"tool '{name}' denied by user")
        if decision == "allow_always":
            self.owner.grants().add(grant)

    def check_arguments(self, tool: HostTool, arguments: Object) -> None:
        if problems := argcheck.problems(arguments, tool.parameters):
            raise Failure(f"the arguments of tool '{tool.name}' do not match its schema: {'; '.join(problems)}")

    def call_host(self, tool: HostTool, arguments: Object) -> Pending:
        if self.host_prompts(tool):
            self.seek_permission(tool.advertised, "mcp")
        self.check_arguments(tool, arguments)
        return self.turn.request(self.request_fields(tool, arguments))

    def request_fields(self, tool: HostTool, arguments: Object) -> Object:
        return present(tool_name=tool.name, args=arguments, run_id=self.owner.id)

    def call_own(self, name: str, arguments: Object) -> str:
        """A name that is not a built-in's is taken for an MCP tool."""
        if name in _SUBAGENT_TOOLS:
            from . import subagents

            return subagents.execute(self.owner, name, arguments)
        known = name in builtin.TOOLS
        kind = builtin.TOOLS[name][2] if known else "mcp"
        if kind and self.own_prompts():
            self.seek_permission(name, kind, arguments.get("path") if known else None)
        if not known:
            return self.call_mcp(name, arguments)
        return builtin.execute(name, self.session.setup.project, arguments)

    def call_mcp(self, name: str, arguments: Object) -> str:
        server = next((server for server in self.session.servers if name in names(server.specs)), None)
        if server is None:
            raise Failure(f"no MCP server offers the tool '{name}'")
        return self.turn.blocking(lambda: server.call(name, arguments))

    def summary(self, answer: Answer) -> str:
        only_images = isinstance(answer.content, list) and parts.images_of(answer.content) == answer.content
        return "(image)" if only_images else parts.text_of(answer.content)

    def report(self, call: Call, answer: Answer) -> Object:
        text = self.summary(answer)
        self.owner.emit({"type": "tool_result", "id": call.id, "content": text, "is_error": text.startswith("ERROR")})
        if answer.details is not None:
            self.owner.emit({"type": "tool_details", "id": call.id, "details": answer.details})
        return {"role": "tool", "tool_call_id": call.id, "content": answer.content}
