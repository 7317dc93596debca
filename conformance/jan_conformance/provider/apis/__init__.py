"""The wire APIs. Each module reads its API's requests and writes its API's events, with no I/O."""

from typing import NamedTuple

from jan_conformance.provider.apis.base import RequestReader, Writer
from jan_conformance.provider.apis.chat import ChatReader, ChatWriter
from jan_conformance.provider.apis.gemini import GeminiReader, GeminiWriter
from jan_conformance.provider.apis.messages import MessagesReader, MessagesWriter
from jan_conformance.provider.apis.responses import ResponsesReader, ResponsesWriter
from jan_conformance.provider.providers import Provider


class Api(NamedTuple):
    """Both directions of one wire API."""

    reader: type[RequestReader]
    writer: type[Writer]


_CHAT = Api(ChatReader, ChatWriter)
_NATIVE: dict[str | None, Api] = {
    "anthropic": Api(MessagesReader, MessagesWriter),
    "openai-responses": Api(ResponsesReader, ResponsesWriter),
    "google": Api(GeminiReader, GeminiWriter),
}


def api_of(provider: Provider) -> Api:
    """The API that a provider speaks. As in Jan, an unknown type means Chat Completions."""
    return _NATIVE.get(provider.api_type, _CHAT)
