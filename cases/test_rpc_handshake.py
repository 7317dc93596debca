"""`initialize` and `initialized`."""

from typing import Any

import pytest

from jan_conformance.api import (
    ACCEPTED,
    INVALID_PARAMS,
    NOT_INITIALIZED,
    Image,
    Lab,
    NotSeen,
    Rpc,
    image,
    requirement,
    text_part,
)

from .common import HELLO, MIB, UNKNOWN_SESSION, params_for, shares


@requirement("RPC-HANDSHAKE-001")
async def test_initialize_agrees_on_version_1(rpc: Rpc) -> None:
    assert rpc.hello.get("protocolVersion") == 1
    assert isinstance(rpc.hello.get("capabilities"), dict), "an object as capabilities"


@requirement("RPC-HANDSHAKE-002")
@pytest.mark.parametrize("params", [{"params": {}}, {}], ids=["empty-params", "no-params"])
async def test_the_handshake_opens_every_method(jan: Lab, params: dict[str, Any]) -> None:
    rpc = await Rpc.launch(jan)
    await rpc.call("initialize", HELLO)

    rpc.process.send({"jsonrpc": "2.0", "method": "initialized", **params})

    for method, valid in params_for(rpc, UNKNOWN_SESSION).items():
        assert await rpc.request(method, valid) != NOT_INITIALIZED, method


@requirement("RPC-HANDSHAKE-003")
@pytest.mark.parametrize("sent", ["nothing", "initialize", "initialized"])
async def test_no_method_is_served_before_the_handshake(jan: Lab, sent: str) -> None:
    rpc = await Rpc.launch(jan)
    if sent == "initialize":
        await rpc.call("initialize", HELLO)
    elif sent == "initialized":
        rpc.notify("initialized", {})

    for method, valid in params_for(rpc, UNKNOWN_SESSION).items():
        assert await rpc.request(method, valid) == NOT_INITIALIZED, method

    await rpc.handshake()
    await rpc.start_session()
    assert len(await rpc.sessions()) == 1, "the number of sessions: the refused request must not have made one"


async def takes(rpc: Rpc, *images: Image) -> bool:
    """Whether a turn with these images is accepted."""
    parts = [text_part("what is this?"), *(one.part for one in images)]
    reply, turn = await rpc.request_turn(await rpc.start_session(builtins=False), parts)
    if reply.accepted:
        await turn.ended()
    return reply.accepted


@requirement("RPC-HANDSHAKE-004", needs="RPC-TURN-001")
async def test_the_advertised_image_types_and_count_are_enforced(rpc: Rpc) -> None:
    caps = rpc.hello["input_content_parts"]
    usual = ("png", "jpeg", "gif", "webp", "tiff", "bmp", "svg+xml")

    assert isinstance(rpc.hello.get("serverInfo"), dict), "an object as serverInfo"
    assert caps.get("max_line_bytes", 16 * MIB) == 16 * MIB, "max_line_bytes"
    for kind in sorted({*caps["mime_types"], *(f"image/{kind}" for kind in usual)}):
        assert await takes(rpc, image(mime_type=kind)) == (kind in caps["mime_types"]), f"whether {kind} is accepted"
    assert await takes(rpc, *[image()] * caps["max_images"]), "max_images images to be accepted"
    assert not await takes(rpc, *[image()] * (caps["max_images"] + 1)), "one image beyond max_images to be refused"


@requirement("RPC-HANDSHAKE-004", needs="RPC-TURN-001", heavy=True)
async def test_the_advertised_image_sizes_are_enforced(rpc: Rpc) -> None:
    each = rpc.hello["input_content_parts"]["max_image_bytes"]

    assert await takes(rpc, image(size=each)), "an image of max_image_bytes to be accepted"
    assert not await takes(rpc, image(size=each + 1)), "an image one byte beyond max_image_bytes to be refused"


@requirement("RPC-HANDSHAKE-004", needs="RPC-TURN-001", heavy=True)
@pytest.mark.parametrize("excess", [0, 1], ids=["at-the-cap", "one-byte-more"])
async def test_the_advertised_size_of_a_message_is_enforced(rpc: Rpc, excess: int) -> None:
    caps = rpc.hello["input_content_parts"]
    sizes = shares(caps["max_message_image_bytes"], caps["max_image_bytes"])
    sizes[0] += excess

    accepted = await takes(rpc, *(image(size=size) for size in sizes))

    assert accepted == (not excess), f"whether images of max_message_image_bytes + {excess} are accepted"


@requirement("RPC-HANDSHAKE-005", needs="RPC-SCHEMA-001")
async def test_the_agreed_version_is_the_schemas(rpc: Rpc, jan: Lab) -> None:
    assert rpc.hello.get("protocolVersion") == jan.schemas.rpc["protocol_version"]


@requirement("RPC-HANDSHAKE-006")
async def test_an_unsupported_version_is_refused(jan: Lab) -> None:
    rpc = await Rpc.launch(jan)

    assert await rpc.request("initialize", {**HELLO, "protocolVersion": 999}) == INVALID_PARAMS

    await rpc.handshake()
    assert await rpc.request("initialize", {**HELLO, "protocolVersion": 999}) == INVALID_PARAMS


@requirement("RPC-HANDSHAKE-007")
@pytest.mark.parametrize("params", [{**HELLO, "protocolVersion": 999}, {}], ids=["version", "malformed"])
async def test_a_refused_initialize_revokes_the_handshake(rpc: Rpc, params: dict[str, Any]) -> None:
    await rpc.call("session/list", {})
    if await rpc.request("initialize", params) == ACCEPTED:
        raise NotSeen("the faulty initialize was not refused")

    assert await rpc.fence() == NOT_INITIALIZED

    rpc.notify("initialized", {})
    assert await rpc.fence() == NOT_INITIALIZED


@requirement("RPC-HANDSHAKE-008")
async def test_client_info_is_required(jan: Lab) -> None:
    rpc = await Rpc.launch(jan)

    assert await rpc.request("initialize", {"protocolVersion": 1}) == INVALID_PARAMS, "without clientInfo"
    for info in ({}, {"name": "client"}, {"version": "1"}):
        assert await rpc.request("initialize", {**HELLO, "clientInfo": info}) == INVALID_PARAMS, f"clientInfo {info}"

    await rpc.handshake()


@requirement("RPC-HANDSHAKE-009")
async def test_client_info_cannot_be_empty(jan: Lab) -> None:
    rpc = await Rpc.launch(jan)

    for info in ({"name": "", "version": "1"}, {"name": "client", "version": ""}):
        assert await rpc.request("initialize", {**HELLO, "clientInfo": info}) == INVALID_PARAMS, f"clientInfo {info}"

    await rpc.handshake()


@requirement("RPC-HANDSHAKE-010")
async def test_the_server_names_itself_and_its_capabilities(rpc: Rpc) -> None:
    assert rpc.hello["serverInfo"]["name"] == "jan"
    assert rpc.hello["capabilities"].get("session") is True, "capabilities.session"
    assert rpc.hello["capabilities"].get("turn") is True, "capabilities.turn"


@requirement("RPC-HANDSHAKE-011", needs=["RPC-HANDSHAKE-001", "RPC-HANDSHAKE-002"])
async def test_initialize_takes_empty_capabilities(jan: Lab) -> None:
    rpc = await Rpc.launch(jan)

    assert await rpc.request("initialize", {**HELLO, "capabilities": {}}) == ACCEPTED

    rpc.notify("initialized", {})
    assert await rpc.fence() != NOT_INITIALIZED
