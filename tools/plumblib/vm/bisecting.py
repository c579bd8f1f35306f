"""The exit statuses that `git bisect run` understands."""

from collections.abc import Sequence

from ..log.ktap import Verdict
from .run import Conclusion

GOOD, BAD, SKIP, STOP = 0, 1, 125, 128
MEANINGS = {GOOD: "good", BAD: "bad",
            SKIP: "skip, as a machine never reached Plumb",
            STOP: "stop, as the image refused an option or a command"}


def is_wanted(argv: Sequence[str]) -> bool:
    """Even from a command line that is refused, which must blame no commit."""
    return any(word.partition("=")[0] == "--bisect" for word in argv)


def status_of(conclusions: Sequence[Conclusion]) -> int:
    """One machine that fails makes the commit bad, though another may not
    have started."""
    verdicts = [each.verdict for each in conclusions if each.reached_plumb]
    if Verdict.USAGE in verdicts or any(
            each.command_failed for each in conclusions):
        return STOP
    if any(each is not Verdict.PASSED for each in verdicts):
        return BAD
    return GOOD if len(verdicts) == len(conclusions) else SKIP
