"""Keeps the messages whose value reaches a minimum.

    millrace run "stdin | exec --command='python3 threshold.py' --options.minimum=30 | stdout"
"""

import json
import sys


def answer(value):
    print(json.dumps(value), flush=True)


def handle(message, minimum):
    try:
        reading = json.loads(message["payload"])
        return {"payload": {**reading, "checked": True}} if reading["value"] >= minimum else None
    except Exception as error:
        return {"error": f"Not a reading: {error!r}"}


options = json.loads(sys.stdin.buffer.readline())["options"]
minimum = float(options.get("minimum", 0))
answer({"ready": True})

for line in sys.stdin.buffer:
    answer([handle(message, minimum) for message in json.loads(line)])
