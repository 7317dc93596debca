"""Message content and line length, which both transports hold to the same limits."""

from __future__ import annotations

import re
from typing import Any

from jan_conformance.monitor.base import brief
from jan_conformance.spec.methods import LINE_CAP
from jan_conformance.spec.schemas import dig

_DATA_URL = re.compile(r"data:([^,]*);base64,([A-Za-z0-9+/]*)(={0,2})")


def max_line_bytes(limits: Any) -> int:
    """`limits` is `input_content_parts`, or whatever the runtime sent in its place."""
    given = dig(limits, "max_line_bytes")
    return given if isinstance(given, int) else LINE_CAP


def is_content(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(map(_is_part, value)))


def _is_part(part: Any) -> bool:
    if dig(part, "type") == "text":
        return isinstance(part.get("text"), str)
    return dig(part, "type") == "image_url" and isinstance(dig(part, "image_url", "url"), str)


def image_urls(content: Any) -> list[str]:
    urls = (dig(part, "image_url", "url") for part in content) if isinstance(content, list) else ()
    return [url for url in urls if isinstance(url, str)]


def image_problem(urls: list[str], limits: Any) -> str | None:
    """Why the images of one message are refused. A limit that the runtime did not report is not applied."""
    types, sizes = dig(limits, "mime_types"), []
    for url in urls:
        found = _DATA_URL.fullmatch(url)
        if not found or (found.end() - found.start(2)) % 4:
            return f"no data: URL in padded base64: {brief(url[:80])}"
        if isinstance(types, list) and found[1].lower() not in types:
            return f"an image of another type: {brief(found[1], 80)}"
        sizes.append((found.end(2) - found.start(2)) * 3 // 4)
    measured = {"max_images": len(sizes), "max_image_bytes": max(sizes), "max_message_image_bytes": sum(sizes)}
    for name, amount in measured.items():
        if isinstance(limit := dig(limits, name), int) and amount > limit:
            return f"more than {name}: {amount}"
    return None
