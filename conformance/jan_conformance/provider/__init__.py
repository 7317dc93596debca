"""The scripted model: an HTTP server on loopback that plays one script over any of Jan's four provider APIs."""

from jan_conformance.provider.apis.base import ToolCall as ToolCall
from jan_conformance.provider.apis.base import ToolResult as ToolResult
from jan_conformance.provider.model import Model as Model
from jan_conformance.provider.providers import CHAT as CHAT
from jan_conformance.provider.providers import GEMINI as GEMINI
from jan_conformance.provider.providers import MESSAGES as MESSAGES
from jan_conformance.provider.providers import RESPONSES as RESPONSES
from jan_conformance.provider.providers import SECOND as SECOND
from jan_conformance.provider.providers import Provider as Provider
from jan_conformance.provider.request import Request as Request
from jan_conformance.provider.steps import Call as Call
from jan_conformance.provider.steps import Hold as Hold
from jan_conformance.provider.steps import Step as Step
from jan_conformance.provider.steps import call as call
from jan_conformance.provider.steps import cut as cut
from jan_conformance.provider.steps import finish as finish
from jan_conformance.provider.steps import fragmented as fragmented
from jan_conformance.provider.steps import hold as hold
from jan_conformance.provider.steps import http_error as http_error
from jan_conformance.provider.steps import interleaved as interleaved
from jan_conformance.provider.steps import json_body as json_body
from jan_conformance.provider.steps import raw_call as raw_call
from jan_conformance.provider.steps import reasoning as reasoning
from jan_conformance.provider.steps import split_text as split_text
from jan_conformance.provider.steps import stream_error as stream_error
from jan_conformance.provider.steps import usage as usage
