"""The files of the game in a browser, which `play --web` serves and `export --web` writes."""

import contextlib
import dataclasses
import hashlib
import json
import re
from pathlib import Path

from gobblers.agents.ladder import Ladder
from gobblers.play.portable import MODULE, TIERS, ladder_files, module_source
from gobblers.play.stored import ladder_key
from gobblers.play.texts import LANGUAGES, catalogue
from gobblers.support.errors import GobblersError, expecting, prefixed, quote
from gobblers.support.files import check_version, read_text, replacing, writing

RECORD = "gobblers-export.json"  # the digests of what was written, which alone may be replaced
VERSION = 1  # of that record

Files = dict[str, bytes]  # their contents, by name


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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _page_files() -> Files:
    """The page's own HTML, scripts, styles and icons."""
    folder = Path(__file__).with_name("static")
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


def _with_release(content: bytes, release: str) -> bytes:
    """Ask for each script and style as `NAME.js?RELEASE`, so that no cache mixes two releases."""
    return re.sub(rb'\.(js|css)"', rb'.\1?%b"' % release.encode(), content)


def site_files(ladders: dict[str, Ladder], server: ServerOptions | None = None) -> Files:
    """All the files of the game with these ladders, among them `site.json`, which describes them.

    A ladder that a browser cannot play raises `GobblersError`, unless a `server` can play it.
    """
    files = {MODULE: module_source()}
    ladder_entries = []
    for place, (name, ladder) in enumerate(ladders.items()):
        list_name = TIERS if place == 0 else f"ladder-{name}.json"
        try:
            files |= ladder_files(ladder, list_name)
        except GobblersError:
            if server is None:
                raise
        entry = {
            "name": name,
            "key": ladder_key(ladder),
            "file": list_name if list_name in files else None,  # None: ask the server for moves
            "streaks": [tier.first_streak for tier in ladder.tiers],
        }
        ladder_entries.append(entry)

    page = _page_files()
    texts = {language: catalogue(language, on_page=True) for language in LANGUAGES}
    everything = (sorted((page | files).items()), ladder_entries, texts)
    release = _digest(repr(everything).encode())[:12]
    for name, content in page.items():
        files[name] = _with_release(content, release)

    description = {
        "release": release,
        "files": sorted(files),
        "ladders": ladder_entries,
        "python": dataclasses.asdict(server) if server else None,
        "texts": texts,
    }
    files["site.json"] = json.dumps(description).encode()
    return files


def _record_of(files: Files) -> bytes:
    """The record of an export, by which the next one knows which files are ours and unchanged."""
    digests = {name: _digest(content) for name, content in sorted(files.items())}
    return json.dumps({"version": VERSION, "files": digests}, indent=1).encode()


def _exported_earlier(folder: Path) -> set[Path]:
    """The files that are still as an earlier export wrote them, with its record."""
    record = folder / RECORD
    if not record.exists():
        return set()
    unchanged = {record}
    with prefixed(f"cannot use {quote(record)}: "), expecting("it is no record of an export"):
        stored = json.loads(read_text(record))
        check_version(stored["version"], VERSION)
        digests = stored["files"]
        for file in folder.iterdir():
            if file.name in digests and _digest(file.read_bytes()) == digests[file.name]:
                unchanged.add(file)
    return unchanged


def _write_all_or_none(folder: Path, files: Files, replaceable: set[Path]) -> None:
    """Write the files so that a refusal or a full disk leaves the earlier site whole."""
    # Each new file takes its place only as the stack closes, once all of them are written.
    with contextlib.ExitStack() as replacements:
        for name, content in files.items():
            path = folder / name
            if path.exists() and path not in replaceable and path.read_bytes() != content:
                raise GobblersError(
                    f"{quote(path)} is not as an export wrote it, and is kept; "
                    "move it away, or choose another folder"
                )
            file = replacements.enter_context(replacing(path))
            file.write(content)
            file.flush()


def export_site(ladders: dict[str, Ladder], folder: Path) -> None:
    """Write the site, or refresh one. Any file that an export did not write stays as it is."""
    files = site_files(ladders)
    files[RECORD] = _record_of(files)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _exported_earlier(folder)
        _write_all_or_none(folder, files, replaceable=earlier)
        for path in earlier:
            if path.name not in files:
                path.unlink()
