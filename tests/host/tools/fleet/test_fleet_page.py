"""The fleet's page, as a file in a real browser."""

from contextlib import closing

from tests.host.tools.fleet.browser import Browser
from tests.host.tools.fleet.fleet_support import (edit, real_fleet,
                                                  with_five_faults)

MARKUP = "</td><script>document.title='run'</script>"
SHOWN = ("[...document.querySelectorAll('tbody tr')].filter(row => "
         "row.offsetHeight).map(row => +row.cells[1].innerText.slice(4, 6))")


def test_the_page_sorts_filters_and_opens_a_report(command, tmp_path):
    logs = with_five_faults(real_fleet())
    logs["node02.log"] = edit(logs["node02.log"], "0041702", MARKUP)
    logs["node07.log"] = edit(logs["node07.log"], "RAM: 255", "RAM: 1023")
    assert command("fleet", "-o", "rack #4.html", **logs)[0] == 1
    with closing(Browser(tmp_path / "profile")) as browser:
        browser.open(tmp_path / "rack #4.html", "Plumb fleet: FAILED")
        assert len(browser.evaluate(SHOWN)) == 40
        text = browser.evaluate("document.body.innerText")
        assert MARKUP in text and "wc.blocks: 8 words differ" in text

        browser.click("#odd")
        assert browser.evaluate(SHOWN) == [38, 31, 7, 12, 23]
        browser.click("th:nth-child(2) button")
        assert browser.evaluate(SHOWN) == [7, 12, 23, 31, 38]
        browser.click("#odd")
        for place in -1, 0:
            browser.click("th:nth-child(8) button")
            assert browser.evaluate(SHOWN)[place] == 7

        browser.click("#words")
        browser.call("Input.insertText", text="WIDTH x8")
        assert browser.evaluate(SHOWN) == [23]
        browser.click("tbody tr:not([hidden]) a")
        browser.wait_for_page("Plumb: PASSED")
        assert "0041723" in browser.evaluate("document.body.innerText")
