"""Values that cases send: tool declarations, content parts and markers."""

from __future__ import annotations

import base64
import hashlib
import json
import struct
import zlib
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


def tool(name: str, **fields: Any) -> Json:
    """A host-tool declaration, with exactly the fields given."""
    return {"name": name, **fields}


def reader(name: str, **fields: Any) -> Json:
    """A `read` tool: it raises no prompt, and several calls of it can be pending at once."""
    return tool(name, capability="read", **fields)


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


@dataclass(frozen=True, repr=False)
class Image:
    data: bytes
    mime_type: str = "image/png"

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def url(self) -> str:
        return f"data:{self.mime_type};base64,{self.base64}"

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def part(self) -> Json:
        return {"type": "image_url", "image_url": {"url": self.url}}


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def image(shade: int = 0, *, size: int = 0, mime_type: str = "image/png") -> Image:
    """A one-pixel PNG that differs by `shade`, padded to `size` bytes. Jan measures images and does not decode them."""
    header = _png_chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    data = (
        b"\x89PNG\r\n\x1a\n" + header + _png_chunk(b"IDAT", zlib.compress(bytes((0, shade)))) + _png_chunk(b"IEND", b"")
    )
    return Image(data.ljust(size, b"\0"), mime_type)


def holds(value: Any, marker: str) -> bool:
    """Whether a plain ASCII marker occurs anywhere in a JSON value."""
    return marker in json.dumps(value)
