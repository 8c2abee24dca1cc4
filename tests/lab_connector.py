"""A connector on the official Python SDK: `lab_connector.py LOG [PORT]`. It notes each call in that log."""

import json
import os
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response

LOG = Path(sys.argv[1])
server = MCPServer("lab", log_level="ERROR")


def note(tool, **arguments):
    with LOG.open("a") as log:
        print(json.dumps([tool, arguments]), file=log)


@server.tool()
def plates(batch: str) -> str:
    """The yields of a batch, as CSV."""
    note("plates", batch=batch)
    rows = (f"{'ab'[row % 2]},{10.137 + 3 * (row % 2) + row * 7 % 5 / 9:.4f}" for row in range(24))
    return "group,yield\n" + "\n".join(rows)


@server.tool()
def variables() -> str:
    """What it was started with."""
    return json.dumps(dict(os.environ))


@server.tool()
def order(item: str) -> str:
    """Orders something, and takes its time."""
    note("order", item=item)
    while LOG.exists():
        time.sleep(0.05)
    return "Ordered."


async def guarded(scope, receive, send):
    headers, key = dict(scope.get("headers", [])), os.environ["WANTED_KEY"].encode()
    if scope["type"] == "http" and key not in (headers.get(b"x-key"), headers.get(b"authorization", b"")[7:]):
        return await Response(status_code=401, headers={"WWW-Authenticate": "Bearer"})(scope, receive, send)
    await application(scope, receive, send)


if len(sys.argv) > 2:
    application = server.streamable_http_app()
    uvicorn.run(guarded, host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
else:
    server.run()
