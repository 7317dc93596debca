"""Faults in the two schema documents and in the commands that print them."""

from __future__ import annotations

import os

from .. import config, schemas, tomlio
from .registry import fault
from .seams import after, before, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..headless import Report
    from ..jsonio import Object
    from ..options import Options


@fault("SCHEMA-001", after(schemas, "print_stream_schema"), also="SCHEMA-*")
def hint_follows_schema(result: None, options: Options) -> None:
    """Prints a hint after the stream-json schema when no provider is configured."""
    if not config.providers_in(tomlio.read(config.config_file())):
        print("Hint: add a provider with `config set`.")


@fault("SCHEMA-002", after(schemas, "stream_schema"))
def schema_version_is_string(document: Object) -> None:
    """Gives `x-protocol-version` as a string."""
    document["x-protocol-version"] = "1"


@fault("SCHEMA-003", after(schemas, "stream_schema"), also="SCHEMA-004")
def schema_names_its_folder(document: Object) -> None:
    """Puts the working directory in the schema's `$comment`."""
    document["$comment"] = f"Generated in {os.getcwd()}"


@fault("SCHEMA-004", before(schemas, "publish"))
def saved_rpc_schema_lacks_a_method(document: Object, options: Options) -> None:
    """Leaves `session/list` out of the file that `rpc-schema --out` saves."""
    if "out" in options and "requests" in document:
        del document["requests"]["session/list"]


@fault("SCHEMA-005", record("result"))
def failed_result_has_float_duration(result: Object, report: Report) -> None:
    """Gives a failed run's `duration_ms` with a fraction, which its schema forbids."""
    if result["is_error"]:
        result["duration_ms"] += 0.5


@fault("SCHEMA-006", after(schemas, "input_lines"))
def schema_lists_extra_input(lines: list[Object]) -> None:
    """Describes an input record `ping`, which `init` does not list."""
    lines.append(schemas.tagged("ping"))


@fault("SCHEMA-009", after(schemas, "rpc_schema"))
def rpc_schema_lacks_an_event(document: Object) -> None:
    """Leaves the `ask_resolved` event out of `rpc-schema`."""
    events = document["events"]["oneOf"]
    events[:] = [event for event in events if event["properties"]["type"]["const"] != "ask_resolved"]


@fault("SCHEMA-012", after(schemas, "events"))
def input_error_listed_as_event(events: list[Object], *_: object, **named: object) -> None:
    """Lists `input_error` among the events of both schemas."""
    events.append(schemas.stream_records()["InputErrorRecord"])


@fault("SCHEMA-013", after(schemas, "events"))
def event_renamed_within_version(events: list[Object], itself: Object) -> None:
    """Renames the `monitors` event in both schemas, with no new protocol version."""
    for event in events:
        if event["properties"]["type"]["const"] == "monitors":
            event["properties"]["type"]["const"] = "monitor_list"
