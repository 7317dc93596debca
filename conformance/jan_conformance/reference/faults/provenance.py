"""Faults in `request_provenance`."""

from __future__ import annotations

from hashlib import sha256

from .. import jsonio, parts
from ..exchange import Exchange
from .journal import past
from .registry import fault, known_bug
from .seams import after, instead, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apis import Reply
    from ..jsonio import Json, Object


_PROVENANCE = after(Exchange, "provenance")


def _digest(value: Json) -> str:
    return sha256(jsonio.encode(value)).hexdigest()


@fault("PROV-REC-002", instead(Exchange, "ask"), also="RPC-TURN-008")
def failed_request_has_no_provenance(exchange: Exchange, body: Object) -> Reply:
    """Reports a request only once the provider has begun to answer it."""
    unsent = [exchange.provenance(body)]

    def emit(event: Object) -> None:
        while unsent:
            exchange.run.emit(unsent.pop())
        exchange.run.emit(event)

    return exchange.persist(body, emit)


@fault("PROV-REC-003", _PROVENANCE, also="RPC-TURN-008")
def provenance_holds_image_data(event: Object, exchange: Exchange, body: Object) -> None:
    """Adds each image's `data:` URL to its entry."""
    images = [image for message in body["messages"] for image in parts.images_of(message["content"])]
    for entry, image in zip(event.get("images", []), images, strict=False):
        entry["source"] = image["image_url"]["url"]


@fault("PROV-REC-003", _PROVENANCE, also="PROV-ERR-009")
def provenance_holds_key(event: Object, exchange: Exchange, body: Object) -> None:
    """Lists the request's headers, the key among them."""
    event["headers"] = exchange.headers()


@fault("PROV-REC-004", _PROVENANCE)
def provenance_model_keeps_prefix(event: Object, exchange: Exchange, body: Object) -> None:
    """Names the model with its provider prefix."""
    event["model"] = exchange.run.session.model


@fault("PROV-REC-005", _PROVENANCE)
def responses_api_misnamed(event: Object, exchange: Exchange, body: Object) -> None:
    """Calls the Responses API `openai`."""
    if event.get("api_type") == "openai-responses":
        event["api_type"] = "openai"


@fault("PROV-REC-006", _PROVENANCE, also="PROV-REC-010")
def tools_hash_covers_names_only(event: Object, exchange: Exchange, body: Object) -> None:
    """Takes `tools_sha256` over the tools' names alone."""
    if "tools" in body:
        event["tools_sha256"] = _digest([spec["function"]["name"] for spec in body["tools"]])


@fault("PROV-REC-007", _PROVENANCE, also="PROV-REC-010")
def request_hash_salted_by_session(event: Object, exchange: Exchange, body: Object) -> None:
    """Mixes the session's id into `request_sha256`."""
    event["request_sha256"] = _digest([exchange.run.session.id, body])


@known_bug("PROV-REC-008", _PROVENANCE, also="PROV-REC-004")
def provenance_wrong_session(event: Object, exchange: Exchange, body: Object) -> None:
    """Gives as `session_id` a private id that changes with the model."""
    session = exchange.run.session
    event["session_id"] = _digest([session.id, past(session).count("session/model/set")])[:32]


@fault("PROV-REC-008", _PROVENANCE)
def provenance_session_changes_with_model(event: Object, exchange: Exchange, body: Object) -> None:
    """Gives the right `session_id` only until the model is changed."""
    if "session/model/set" in past(exchange.run.session):
        event["session_id"] = _digest(event["session_id"])[:32]


@fault("PROV-REC-010", _PROVENANCE)
def body_bytes_counts_characters(event: Object, exchange: Exchange, body: Object) -> None:
    """Counts characters in `body_bytes`."""
    event["body_bytes"] = len(jsonio.dumps(body))


@fault("IMAGE-008", _PROVENANCE)
def repeated_image_listed_once(event: Object, exchange: Exchange, body: Object) -> None:
    """Lists an image once even if the request holds it twice."""
    if "images" in event:
        event["images"] = list({image["sha256"]: image for image in event["images"]}.values())


@fault("IMAGE-008", _PROVENANCE)
def later_turns_list_no_images(event: Object, exchange: Exchange, body: Object) -> None:
    """Lists images only in a session's first turn."""
    if exchange.run.session.turns:
        event.pop("images", None)


@fault("PROV-REC-011", record("request_provenance"), also="PROV-REC-004")
def run_provenance_has_short_session_id(event: Object, report: object) -> None:
    """Shortens the `session_id` of provenance on stream-json, as it does that of `result`."""
    event["session_id"] = event["session_id"][:8]
