"""Counts how many reworded queries find their text, by words alone and with meaning."""

import tempfile
import time
from pathlib import Path

from harness import Agent
from test_meaning import ranks, shelve

with tempfile.TemporaryDirectory() as folder:
    agent = Agent(Path(folder))
    try:
        queries = shelve(agent)
        agent("meaning", "install")
        for name, meaning in [("Words alone", "false"), ("Words and meaning", "true")]:
            began = time.monotonic()
            found = list(ranks(agent, queries, meaning))
            each = (time.monotonic() - began) / len(queries)
            among = len(found) - found.count(None)
            print(f"{name}: of {len(found)}, {found.count(1)} first and {among} in the first three; {each:.2f} s each")
    finally:
        agent.close()
