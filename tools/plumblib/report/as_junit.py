"""Reports runs as JUnit XML, for CI systems: a suite for each run."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..log.ktap import Outcome, Result, Verdict
from ..log.record import Record, own_notes
from .as_text import identity


def add_case(suite: Element, record: Record, name: str) -> Element:
    group = ".".join(filter(None, [
        "plumb", record.arch, name.partition(".")[0]]))
    return SubElement(suite, "testcase", classname=group, name=name)


def add_result(case: Element, result: Result) -> None:
    notes = own_notes(result.notes)
    if result.outcome is Outcome.FAIL:
        message = next(
            (note.removeprefix("FAIL ") for note in notes
             if note.startswith("FAIL ")), result.reason or "failed")
        SubElement(case, "failure", message=message).text = "\n".join(notes)
        return
    if result.outcome is Outcome.SKIP:
        SubElement(case, "skipped", message=result.reason)
    elif result.outcome is Outcome.KNOWN:
        SubElement(case, "skipped", type="xfail",
                   message=f"known failure: {result.reason}")
    if notes:
        SubElement(case, "system-out").text = "\n".join(notes)


def make_suite(record: Record) -> Element:
    suite = Element("testsuite", name=record.title)
    properties = SubElement(suite, "properties")
    for name, value in identity(record):
        SubElement(properties, "property", name=name, value=value)
    seconds = record.report.seconds
    for result in record.report.results:
        case = add_case(suite, record, result.name)
        add_result(case, result)
        if result.number in seconds:
            case.set("time", f"{seconds[result.number]:.3f}")
    if seconds:
        suite.set("time", f"{sum(seconds.values()):.3f}")
    # Without this, a CI system would pass a run that hung or was cut short.
    if not record.is_conclusive or (record.verdict is Verdict.FAILED
                                    and not record.report.names(Outcome.FAIL)):
        trouble = SubElement(
            add_case(suite, record, record.unfinished or "run"),
            "failure" if record.is_conclusive else "error",
            type=record.verdict.name.lower(), message=record.detail)
        trouble.text = "\n".join(record.last_notes)
    for key, name in (("tests", "testcase"), ("failures", "failure"),
                      ("errors", "error"), ("skipped", "skipped")):
        suite.set(key, str(len(list(suite.iter(name)))))
    if record.gaps:
        SubElement(suite, "system-out").text = "\n".join(
            f"not checked: {each.what}: {each.why}" for each in record.gaps)
    return suite


def render(records: Iterable[Record]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="plumb">\n'
    for suite in map(make_suite, records):
        indent(suite, level=1)
        yield f"  {tostring(suite, encoding='unicode')}\n"
    yield "</testsuites>\n"
