"""Times ipykernel through jupyter_client, with the arguments and the output of the example `time_cells`."""

import json
import sys
import time

from jupyter_client import KernelManager

folder, repeats, first, *cells = sys.argv[1:]


def run(code):
    start = time.perf_counter()
    reply = client.execute_interactive(code, output_hook=lambda _message: None)
    assert reply["content"]["status"] == "ok", reply
    return time.perf_counter() - start


started = time.perf_counter()
manager = KernelManager(transport="ipc", ip=f"{folder}/kernel")
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready()
run(first)
start = time.perf_counter() - started
times = [[run(code) for _ in range(int(repeats))] for code in cells]
manager.shutdown_kernel(now=True)
print(json.dumps({"start": start, "cells": times}))
