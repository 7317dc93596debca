"""The scenarios of `jan-conformance client`, one module for each topic.

The model speaks only in a turn's last step, unless the text before a failure is the subject, and never with white
space at either end. So a stream-json client's text is the same whether it joins the tokens or reads the result.
"""

from jan_conformance.clients.scenario import Scenario
from jan_conformance.clients.scenarios import calls, opening, process, reading, turns

SCENARIOS = tuple(
    dict.fromkeys(
        each
        for module in (opening, process, turns, reading, calls)
        for each in vars(module).values()
        if isinstance(each, Scenario)
    )
)
