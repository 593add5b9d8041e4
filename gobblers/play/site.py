"""The files of the game in a browser, which `play --web` serves and `export --web` writes."""

import contextlib
import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Any

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.ladder import Ladder
from gobblers.env.rules import ACTIONS
from gobblers.play.stored import ladder_key
from gobblers.play.texts import LANGUAGES, catalogue
from gobblers.support.errors import GobblersError, expecting, prefixed, quote
from gobblers.support.files import check_version, read_text, replacing, writing

TIERS_VERSION = 2  # of the list of tiers and of its nets, as in the module
MODULE, TIERS = "gobblers.js", "ladder.json"
RECORD = "gobblers-export.json"  # the digests of what was written, which alone may be replaced
VERSION = 1  # of that record


def _export_net(checkpoint: Checkpoint) -> tuple[dict[str, Any], bytes]:
    """A net's entry in the list of tiers, and its file: the very integers that play in Python."""
    if checkpoint.shape is None:
        raise GobblersError("the ladder has a model of your own, and only our net leaves Python")
    net, parts = Int8Evaluator(checkpoint).arrays()[0], []
    for layer, (name, (outputs, inputs)) in enumerate(checkpoint.shape.layers().items()):
        kept = ACTIONS if name == "head" else outputs  # without the value's output
        weights = net.weights[layer].swapaxes(1, 2).reshape(len(net.scales[layer]), -1)
        parts += [floats[layer, :kept].astype("<f4") for floats in (net.scales, net.biases)]
        parts.append(weights[:kept, :inputs].T)
    content = b"".join(part.tobytes() for part in parts)
    file = f"net-{_digest(content)[:12]}.bin"  # no cache can serve an older net
    return {"file": file, **vars(checkpoint.shape), "symmetry": checkpoint.symmetry}, content


def ladder_files(ladder: Ladder) -> dict[str, bytes]:
    """All that plays a ladder in JavaScript, by file name."""
    files, tiers = {MODULE: Path(__file__).with_name(MODULE).read_bytes()}, []
    export_once = functools.cache(_export_net)
    for number, tier in enumerate(ladder.tiers, 1):
        if (manner := tier.player.manner()).pop("simulations"):
            cause = f"tier {number} needs a search tree, which does not run outside Python"
            raise GobblersError(f"{cause}; make a ladder without one with: gobblers tiers SPEC")
        net, content = export_once(tier.player.checkpoint)
        files[net["file"]] = content
        tiers.append({"first_streak": int(tier.first_streak), "net": net} | manner)
    text = json.dumps({"version": TIERS_VERSION, "tiers": tiers}, indent=1, default=vars)
    return files | {TIERS: text.encode()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def site_files(ladders: dict[str, Ladder], python: Any = None) -> dict[str, bytes]:
    """All the files by name. `python` tells the page of a server, which can play any ladder."""
    page = {f.name: f.read_bytes() for f in Path(__file__).with_name("static").glob("[!.]*")}
    files, listed = {MODULE: Path(__file__).with_name(MODULE).read_bytes()}, list[object]()
    for name, ladder in ladders.items():
        file = f"ladder-{name}.json" if listed else TIERS
        with contextlib.suppress(GobblersError) if python else contextlib.nullcontext():
            files |= {file if n == TIERS else n: own for n, own in ladder_files(ladder).items()}
        entry = {"name": name, "key": ladder_key(ladder), "file": file if file in files else None}
        listed.append(entry | {"streaks": [tier.first_streak for tier in ladder.tiers]})
    texts = {language: catalogue(language, on_page=True) for language in LANGUAGES}
    release = _digest(repr((sorted((page | files).items()), listed, texts)).encode())[:12]
    # Scripts and styles are asked for by release, so that no cache mixes those of two.
    files |= {n: re.sub(rb'\.(js|css)"', rb'.\1?%b"' % release.encode(), page[n]) for n in page}
    site = {"release": release, "files": sorted(files), "ladders": listed, "python": python}
    return files | {"site.json": json.dumps(site | {"texts": texts}).encode()}


def _exported_earlier(folder: Path) -> set[Path]:
    """The files that are still as an earlier export wrote them."""
    if not (record := folder / RECORD).exists():
        return set()
    with prefixed(f"cannot use {quote(record)}: "), expecting("it is no record of an export"):
        stored = json.loads(read_text(record))
        check_version(stored["version"], VERSION)
        listed = [file for file in folder.iterdir() if file.name in stored["files"]]
        return {record, *(f for f in listed if _digest(f.read_bytes()) == stored["files"][f.name])}


def export_site(ladders: dict[str, Ladder], folder: Path) -> None:
    """Write the site, or refresh one. Any file that an export did not write stays as it is."""
    files = site_files(ladders)
    digests = {name: _digest(content) for name, content in sorted(files.items())}
    files[RECORD] = json.dumps({"version": VERSION, "files": digests}, indent=1).encode()
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _exported_earlier(folder)
        with contextlib.ExitStack() as all_or_none:  # a full disk leaves the earlier site whole
            for name, content in files.items():
                path = folder / name
                if path.exists() and path not in earlier and path.read_bytes() != content:
                    kept = f"{quote(path)} is not as an export wrote it, and is kept"
                    raise GobblersError(f"{kept}; move it away, or choose another folder")
                (file := all_or_none.enter_context(replacing(path))).write(content)
                file.flush()
        for path in earlier - {folder / name for name in files}:
            path.unlink()
