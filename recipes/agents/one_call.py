"""A command agent: the task comes as JSON on standard input, and what is printed is the response.

It needs only the standard library. A program in any language can take its place.
"""

import json
import os
import sys
from urllib.request import Request, urlopen


def main() -> None:
    task = json.load(sys.stdin)
    request = Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        json.dumps({"model": "policy", "messages": task["messages"]}).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
    )
    with urlopen(request) as reply:
        print(json.load(reply)["choices"][0]["message"]["content"] or "")


if __name__ == "__main__":
    main()
