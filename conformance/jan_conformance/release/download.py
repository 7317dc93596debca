"""Reading a URL, up to a limit."""

from __future__ import annotations

import contextlib
import http.client
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from jan_conformance import __version__
from jan_conformance.errors import NoVerdict
from jan_conformance.text import line

MIB = 1 << 20
_CHUNK = 64 * 1024
_MAY_REDIRECT_TO = {"http": ("http", "https"), "https": ("https",)}


class _Redirects(urllib.request.HTTPRedirectHandler):
    """A manifest has no signature, so HTTPS is all that vouches for it."""

    def redirect_request(self, req: urllib.request.Request, *args: Any, **kwargs: Any) -> Any:
        onward = super().redirect_request(req, *args, **kwargs)
        if onward and onward.type not in _MAY_REDIRECT_TO[req.type]:
            raise urllib.error.URLError(f"it redirects from {req.type} to {onward.type}")
        return onward


def chunks(url: str, what: str, limit: int, timeout: float, *, progress: bool = False) -> Iterator[bytes]:
    """The whole body. `what` names it in messages, and `timeout` holds for each wait."""
    where = f"the {what} {line(url, 300)}"
    too_large = NoVerdict(f"Cannot get {where}: it is too large; the limit is {limit // MIB} MiB.")
    with _explained(where, timeout), _open(url, timeout) as response:
        stated = response.headers.get("Content-Length", "").strip()
        size, received = int(stated) if stated.isdecimal() else None, 0
        if size and size > limit:
            raise too_large
        # With `disable=None` there is no bar in a log.
        with tqdm(total=size, unit="B", unit_scale=True, unit_divisor=1024, disable=None if progress else True) as bar:
            while chunk := response.read(_CHUNK):
                if (received := received + len(chunk)) > limit:
                    raise too_large
                bar.update(len(chunk))
                yield chunk
    if size and received < size:
        raise NoVerdict(f"The download of {where} was cut short, after {received:,} of {size:,} bytes.")


def _open(url: str, timeout: float) -> Any:
    request = urllib.request.Request(url, headers={"User-Agent": f"jan-conformance/{__version__}"})
    return urllib.request.build_opener(_Redirects).open(request, timeout=timeout)


@contextlib.contextmanager
def _explained(where: str, timeout: float) -> Iterator[None]:
    try:
        yield
    except urllib.error.HTTPError as error:
        error.close()
        raise NoVerdict(f"Cannot get {where}: HTTP {error.code} {line(str(error.reason), 100)}.") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, TimeoutError):
            cause = f"no answer within {timeout:g} s (see --timeout)"
        raise NoVerdict(f"Cannot get {where}: {line(getattr(cause, 'strerror', None) or str(cause))}.") from None
