"""Prints a compilation database for clang's tools.

Usage: compile_commands.py [--files FILE... --flags FLAG...]...
"""

import json
import os
import sys


def main(words: list[str]) -> None:
    groups: list[dict[str, list[str]]] = []
    current: list[str] = []
    for word in words:
        if word == "--files":
            groups.append({})
        if word in ("--files", "--flags"):
            current = groups[-1][word] = []
        else:
            current.append(word)

    print(json.dumps([
        {"directory": os.getcwd(), "file": file,
         "arguments": ["clang", *group["--flags"], "-c", file]}
        for group in groups for file in group["--files"]], indent=1))


if __name__ == "__main__":
    main(sys.argv[1:])
