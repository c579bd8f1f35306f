"""Keeps the value of --token out of what the host command prints."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

HIDDEN = "..."
NAME = re.compile(r"(?:^|(?<=[-\s'\"]))([A-Za-z]{4,6})(?:[=:] ?| |$)")
# How like "token" a name must be. One slip of the keyboard is within it.
LIKENESS = 0.8
# For text that comes from a file, and so has no words to compare with.
QUOTED = re.compile(r"(-token[= ] *)\S+")


def find_values(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Which word holds each token, and where the token starts in it."""
    for index, word in enumerate(words):
        for match in NAME.finditer(word):
            if SequenceMatcher(
                    None, match[1].lower(), "token").ratio() < LIKENESS:
                continue
            if match.end() < len(word):
                yield index, match.end()
            elif index + 1 < len(words) and not word[0].isalnum():
                yield index + 1, 0
            break


def redact_words(words: Sequence[str]) -> list[str]:
    shown = list(words)
    for index, start in find_values(words):
        shown[index] = shown[index][:start] + HIDDEN
    return shown


def find_tokens(words: Sequence[str]) -> list[str]:
    """Their values, longest first. A word may be a whole command, in which
    the shell's punctuation may end a token."""
    tokens = set[str]()
    for index, start in find_values(words):
        for pattern in r"\S+", r"[^\s'\";&|<>()]+":
            tokens.update(re.findall(pattern, words[index][start:])[:1])
    return sorted(tokens, key=len, reverse=True)


def hide_tokens(text: str, tokens: Sequence[str], only_named: bool = False
                ) -> str:
    """For another program's output, which may show a token in any form. With
    `only_named`, a short token is not mistaken for a word of a log."""
    before = r"(token[= ]['\"]?)" if only_named else r"((?<!\w))"
    for token in tokens:
        text = re.sub(rf"{before}{re.escape(token)}(?!\w)", rf"\g<1>{HIDDEN}",
                      text)
    return text


def redact(message: str, words: Sequence[str]) -> str:
    """For a message that may quote any of the words, as it is or escaped."""
    shown = redact_words(words)
    for word, safe in zip(words, shown):
        if word and word != safe:
            for form in word, repr(word)[1:-1]:
                message = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)",
                                 lambda _: safe, message)
    return QUOTED.sub(rf"\g<1>{HIDDEN}", message)
