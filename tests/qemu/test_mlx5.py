"""The mlx5 test against the model, through `plumb run --mlx5`."""

import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from plumblib.log import ktap
from plumblib.vm import mlx5
from plumblib.vm.machine import Machine

ATTEMPTS_ON_FOUR_CPUS = 4 * 254


class Run:
    def __init__(self, root, images, arch, model, *options):
        result = subprocess.run(
            [sys.executable, root / "tools/plumb", "run", "--raw",
             f"--images={images}", f"--arch={arch}", f"--mlx5={model}", "--",
             *options, "--run=mlx5.*"], capture_output=True,
            stdin=subprocess.DEVNULL, timeout=600)
        messages = result.stderr.decode()
        # Shown if the test fails.
        print(result.stdout.decode(errors="replace"), messages)
        self.status = result.returncode
        self.objections = re.findall("mlx5 model: (.*)", messages)
        self.report = ktap.parse(result.stdout)


def verdict(report):
    line, = (each for each in report.result("mlx5.combining").notes
             if each.startswith("combining="))
    return line


def hits(report):
    """Of each sequence's runs. The negative controls must have scored 0."""
    metrics = {each.name: each.value for each in report.metrics}
    runs = {name.removesuffix(".hits"): value
            for name, value in metrics.items()
            if re.fullmatch(r"mlx5\..*\.hits", name)}
    assert {metrics[f"{name}.attempts"] for name in runs} == {
        ATTEMPTS_ON_FOUR_CPUS}
    assert [runs[name] for name in runs if ".control-" in name] == [0] * 4
    return [runs[name] for name in runs if ".control-" not in name]


@pytest.fixture
def run(root, build, arch):
    def run(model, *options):
        result = Run(root, build, arch, model, *options)
        assert result.objections == []
        assert result.report.result("mlx5.commands").outcome.value == "pass"
        return result
    return run


def test_combining_gives_yes_beside_the_ordinary_window(run):
    result = run("combining", "--run=wc.blocks", "--repeat=2")
    # On arm64, the model's BAR is not yet decoded during the first test.
    assert result.report.results[0].name == "wc.blocks"
    assert verdict(result.report).startswith("combining=yes")
    # An interrupt may split a paced block now and then.
    assert min(hits(result.report)) > 0.9 * ATTEMPTS_ON_FOUR_CPUS
    assert (result.status, result.report.counts) == (0, (6, 0, 0))


def test_splitting_gives_no(run):
    result = run("splitting")
    assert re.match("combining=no: .* CPUs 0 1 2 3 ", verdict(result.report))
    assert (result.status, set(hits(result.report))) == (1, {0})


def test_silent_gives_unknown(run):
    result = run("silent")
    assert re.match("combining=unknown: no completion", verdict(result.report))
    assert result.status == 1


@pytest.mark.parametrize("options, status, expected", [
    (["--wc-min-rate=0.15", "--takeover"], 0, "yes"),
    (["--wc-min-rate=0.6"], 1, "no: no sequence reached 60.0%")])
def test_flaky_measures_its_probability(run, arch, options, status, expected):
    if arch == "x86_64" and status:
        # The model's walk of five levels, without a boot of its own.
        options = [*options, "--paging=5level"]
    result = run("flaky:0.3", *options)
    assert verdict(result.report).startswith(f"combining={expected}")
    assert result.status == status
    assert any("combining-rate: " in note for each in result.report.results
               for note in each.notes) == (expected == "yes")

    # Six standard deviations: under 1e-7 for all of them, were the seed free.
    counts = hits(result.report)
    for count, runs in *((each, 1) for each in counts), (
            sum(counts), len(counts)):
        attempts = runs * ATTEMPTS_ON_FOUR_CPUS
        assert abs(count - 0.3 * attempts) < 6 * math.sqrt(0.21 * attempts)


@pytest.mark.parametrize("board, options, passes", [
    (("virtualization=on",), ["--e2h=off"], 2),
    (("virtualization=on",), ["--e2h=on", "--takeover"], 2),
    # Only mlx5.commands runs, which the model finds by the same walk.
    ((), ["--paging=16k"], 1),
    ((), ["--paging=64k"], 1)])
def test_the_model_walks_every_arm64_format(
        build, open_lab, board, options, passes):
    with (tempfile.TemporaryDirectory(prefix="plumb-") as folder,
          open_lab("aarch64") as lab):
        model = mlx5.Model(
            "combining", mlx5.find_plugin(build), lab.image, Path(folder))
        machine = model.attach(Machine(lab.arch, board_options=board))
        report = lab.run(
            mlx5.MODEL_GRANT, "--run=mlx5.*", *options,
            board_options=machine.board_options,
            extra_arguments=machine.extra_arguments)
        assert report.counts == (passes, 0, 2 - passes)
        assert model.objections() == []


@pytest.mark.parametrize("model", ["flaky", "flaky:1.5", "flaky:nan", "fast"])
def test_an_unknown_model_is_a_usage_error(root, build, model, capsys):
    assert Run(root, build, "aarch64", model).status == 2
    assert f"{model!r} is not combining" in capsys.readouterr().out
