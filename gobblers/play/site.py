"""The files of the game in a browser, which `play --web` serves and `export --web` writes.

One set of them is a *release*. A file that the page loads is named by its content, as in
`main-1a2b3c4d5e6f.js`, and names the files that it needs in the same way. So `index.html` leads to
one whole release, whatever a host or a cache does. These keep their names from release to release:

| File | For |
|---|---|
| `gobblers.js`, `ladder*.json` | other people's games; the page has copies of its own |
| `manifest.json`, `icon.png` | the home screen |
| `index.html` | the entry point |
| `worker.js` | the offline copy, whose files it lists |
| `site.json` | an open page, which looks there for a newer release |
"""

import base64
import dataclasses
import hashlib
import json
import re
from pathlib import Path, PurePath

from gobblers.agents.ladder import Ladder
from gobblers.play.portable import MODULE, TIERS, content_name, ladder_files, module_source
from gobblers.play.stored import ladder_key
from gobblers.play.texts import LANGUAGES, catalogue
from gobblers.support.errors import GobblersError

Files = dict[str, bytes]  # their contents, by name

_PAGE = "index.html"
_WORKER = "worker.js"
_DESCRIPTION = "site.json"
_FOR_THE_HOME_SCREEN = ("manifest.json", "icon.png")
# How the page's files name each other: in the HTML's attributes, and in the scripts' imports.
_REFERENCE = re.compile(rb'(?P<before>(?:href|src|content)="|from "\./)(?P<name>[\w.]+)"')


@dataclasses.dataclass(frozen=True)
class ServerOptions:
    """What a page is told of the Python server behind it. A static site has none."""

    game: str
    """A digest of the server's options. The browser keeps its run under it."""
    language: str | None
    """The language that was asked for. Without one, the page follows the browser's."""
    opponent: str
    """The short name of the single player, or `""` against a ladder."""
    practice: bool
    seed: int | None


class _Release:
    """Collects the files that the page loads, under the names that their contents give them."""

    def __init__(self, sources: Files) -> None:
        self.sources = sources
        self.files: Files = {}
        self._linked: Files = {}  # by the source's name

    def add(self, name: str, content: bytes) -> str:
        """Take a file in, and return its name in the release."""
        if name not in _FOR_THE_HOME_SCREEN:
            name = content_name(name, content)
        self.files[name] = content
        return name

    def linked(self, name: str) -> bytes:
        """A source whose references lead to the release's files, which are taken in as well."""

        def relink(reference: re.Match[bytes]) -> bytes:
            target = reference["name"].decode()
            if target not in self.sources:
                return reference[0]
            return b'%b%b"' % (reference["before"], self.add(target, self.linked(target)).encode())

        has_references = PurePath(name).suffix in {".html", ".js"} and name != MODULE
        if name not in self._linked:
            source = self.sources[name]
            self._linked[name] = _REFERENCE.sub(relink, source) if has_references else source
        return self._linked[name]


def _sources() -> Files:
    """The page's own HTML, scripts, styles and icons, and the ES module."""
    folder = Path(__file__).with_name("static")
    files = {file.name: file.read_bytes() for file in folder.glob("[!.]*")}
    return files | {MODULE: module_source()}


def _worker(source: bytes, page: bytes, files: Files) -> bytes:
    """The service worker of a release. It holds the page itself, since hosts differ in the address
    at which they serve that, and the digest by which the browser checks each other file."""
    integrities = {
        name: "sha256-" + base64.b64encode(hashlib.sha256(content).digest()).decode()
        for name, content in sorted(files.items())
    }
    release = {"page": page.decode(), "files": integrities}
    release["name"] = content_name("release", json.dumps(release).encode())
    return f"const RELEASE = {json.dumps(release)};\n\n".encode() + source


def site_files(ladders: dict[str, Ladder], server: ServerOptions | None = None) -> Files:
    """All the files of the game with these ladders. None names one that comes later.

    A ladder that a browser cannot play raises `GobblersError`, unless a `server` can play it.
    """
    sources = _sources()
    release = _Release(sources)
    for_other_games = {MODULE: sources[MODULE]}
    entries = []
    for place, (name, ladder) in enumerate(ladders.items()):
        list_name = TIERS if place == 0 else f"ladder-{name}.json"
        try:
            nets, tiers = ladder_files(ladder)
        except GobblersError:
            if server is None:
                raise
            file = None  # so the page asks the server for moves
        else:
            release.files |= nets
            for_other_games[list_name] = tiers
            file = release.add(list_name, tiers)
        entries.append(
            {
                "name": name,
                "key": ladder_key(ladder),
                "file": file,
                "streaks": [tier.first_streak for tier in ladder.tiers],
                "starter": ladder.starter,
            }
        )

    description: dict[str, object] = {
        "ladders": entries,
        "python": dataclasses.asdict(server) if server else None,
        "texts": {language: catalogue(language, on_page=True) for language in LANGUAGES},
    }
    everything = repr((sorted(sources.items()), description)).encode()
    description["release"] = content_name("release", everything)
    sources[_DESCRIPTION] = json.dumps(description).encode()
    page = release.linked(_PAGE)

    entry_points = {_PAGE: page}
    if server is None:
        entry_points[_WORKER] = _worker(sources[_WORKER], page, release.files)
    entry_points[_DESCRIPTION] = sources[_DESCRIPTION]
    return release.files | for_other_games | entry_points
