"""Unpacks packages of a newer Debian beside the installed one.

apt runs with private state, against the archive that the machine already uses.
So this needs no root, installs nothing and runs no package's scripts.
"""

import hashlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from plumblib.errors import UsageError

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
INSTALLED_RELEASES = ("bookworm", "stable", "oldstable", "oldoldstable")
TOOL_SECONDS = 900
VERSIONS = "versions.txt"


def call(*command: str | Path, config: Path | None = None) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    if config:
        environment["APT_CONFIG"] = str(config)
    process = subprocess.run(
        command, env=environment, text=True, errors="replace",
        stdin=subprocess.DEVNULL, capture_output=True, timeout=TOOL_SECONDS)
    if process.returncode != 0:
        raise OSError(f"{command[0]} exited with status {process.returncode}: "
                      f"{process.stderr.strip()}")
    return process.stdout


def configured_archive() -> str:
    targets = call("apt-get", "indextargets", "--no-release-info", "--format",
                   "$(REPO_URI) $(RELEASE) $(COMPONENT)",
                   "Created-By: Packages")
    for uri, release, *component in map(str.split, targets.splitlines()):
        if release in INSTALLED_RELEASES and component == ["main"]:
            return uri
    raise UsageError("apt has no Debian 12 (bookworm) archive: add one")


@dataclass(frozen=True)
class Root:
    """Some packages, unpacked with all that they depend on."""

    path: Path

    def one(self, pattern: str) -> Path:
        found = sorted(self.path.glob(pattern))
        if not found:
            raise OSError(f"{self.path} has no {pattern}")
        return found[0]

    @property
    def loader(self) -> Path:
        return self.one("usr/lib/*-linux-gnu/ld-linux-*.so.*")

    @property
    def libraries(self) -> Path:
        return self.loader.parent

    def command(self, program: str) -> list[str]:
        """Runs it with this root's C library, which is newer than ours."""
        return [str(self.loader), "--library-path",
                f"{self.libraries}:{self.libraries}/pulseaudio",
                str(self.one(f"usr/bin/{program}"))]

    @property
    def versions(self) -> dict[str, str]:
        lines = (self.path / VERSIONS).read_text().splitlines()
        return {name: version for name, version in map(str.split, lines)}


@dataclass(frozen=True)
class Packages:
    suite: str
    names: tuple[str, ...]
    # As Debian spells it; by default the host's.
    architecture: str = ""

    def _configure(self, work: Path) -> Path:
        architecture = (self.architecture
                        or call("dpkg", "--print-architecture").strip())
        for folder in "parts", "lists/partial", "cache/archives/partial":
            (work / folder).mkdir(parents=True)
        (work / "status").touch()
        (work / "sources.list").write_text(
            f"deb [signed-by={KEYRING} arch={architecture} target=Packages] "
            f"{configured_archive()} {self.suite} main\n")
        settings = {
            "Dir::Etc::SourceList": work / "sources.list",
            "Dir::Etc::SourceParts": work / "parts",
            "Dir::State::Lists": work / "lists",
            "Dir::State::Status": work / "status",
            "Dir::Cache": work / "cache", "Dir::Log": work,
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false", "Acquire::Retries": 3}
        (work / "apt.conf").write_text("".join(
            f'{key} "{value}";\n' for key, value in settings.items()))
        return work / "apt.conf"

    def _fetch(self, work: Path) -> Path:
        config = self._configure(work)
        call("apt-get", "update", "--error-on=any", config=config)
        call("apt-get", "install", "--download-only", "--yes", *self.names,
             config=config)
        root = work / "root"
        root.mkdir()
        with (root / VERSIONS).open("w") as versions:
            for package in sorted(work.glob("cache/archives/*.deb")):
                call("dpkg-deb", "--extract", package, root)
                versions.write(call("dpkg-deb", "--show", package))
        return root

    def unpack(self, cache: Path) -> Root:
        """Fetches them once. The folder appears whole, by one rename."""
        digest = hashlib.sha256(repr(self).encode()).hexdigest()[:8]
        folder = cache.resolve() / f"{self.suite}-{digest}"
        if not folder.exists():
            if not shutil.which("apt-get"):
                raise UsageError("apt-get is missing: run this on Debian 12")
            print(f"  FETCH   {self.suite}: {' '.join(self.names)}",
                  flush=True)
            cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as work:
                self._fetch(Path(work)).rename(folder)
        return Root(folder)
