"""Sample logs, and a way to hand them to tools/plumb."""

from pathlib import Path

from plumblib import cli

PASSING = Path(__file__).with_name("sample.log").read_text()
FAILING = PASSING.replace("ok 3", "# FAIL wc.c:7: torn\nnot ok 3").replace(
    "verdict=pass pass=4 fail=0", "verdict=fail pass=3 fail=1")
KNOWN = PASSING.replace(
    "ok 3 wc.throughput", "# FAIL wc.c:7: torn\n"
    "# WARN CPU 2 offline: no PSCI\n"
    "ok 3 wc.throughput # XFAIL wc.c:7: torn").replace(
    "# PLUMB END verdict=pass pass=4 fail=0 skip=1",
    "# not checked: iommu.*: firmware describes no IOMMU\n"
    "# PLUMB END verdict=pass pass=3 fail=0 skip=1 known=1 rounds=7")
HUNG = PASSING[:PASSING.index("ok 3")]
USAGE = "plumb: no --x\n# PLUMB END verdict=usage pass=0 fail=0 skip=0\n"


class Plumb:
    """Runs in this process, which is much quicker than starting Python."""

    def __init__(self, folder, capfd, monkeypatch):
        monkeypatch.chdir(folder)
        monkeypatch.setattr(cli.signal, "signal", lambda *arguments: None)
        self._capfd = capfd

    def __call__(self, command, *arguments, **logs):
        """Each keyword becomes a file, and an argument that names it."""
        for name, log in logs.items():
            Path(name).write_bytes(
                log if isinstance(log, bytes) else log.encode())
        try:
            status = cli.main([command, *logs, *arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *self._capfd.readouterr()
