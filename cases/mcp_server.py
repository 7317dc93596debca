"""An MCP server on stdin and stdout with one tool, `probe`, whose answers count its calls.

It answers `initialize` once the file named by its argument exists, or after a second. A call with the argument
`mark` makes that file, and is never answered.
"""

import itertools
import json
import os
import sys
import time
from typing import Any

PROBE = {"name": "probe", "description": "", "inputSchema": {"type": "object", "properties": {}}}
_calls = itertools.count(1)


def answer(method: str, params: Any) -> dict[str, Any]:
    if method == "initialize":
        latest = time.monotonic() + 1
        while not os.path.exists(sys.argv[1]) and time.monotonic() < latest:
            time.sleep(0.01)
        server = {"name": "stub-mcp", "version": "1"}
        return {
            "result": {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": server,
            }
        }
    if method == "tools/list":
        return {"result": {"tools": [PROBE]}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": f"servers-answer-{next(_calls)}"}]}}
    return {"error": {"code": -32601, "message": f"no method {method}"}}


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if request.get("method") == "tools/call" and "mark" in request["params"].get("arguments", {}):
            open(request["params"]["arguments"]["mark"], "w").close()
        elif "id" in request and "method" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], **answer(request["method"], request.get("params"))}
            print(json.dumps(reply), flush=True)
