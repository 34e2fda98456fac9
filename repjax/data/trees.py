"""Folders and zips: which files are images, and the part and class of each."""

import functools
import logging
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from repjax.data import images
from repjax.data.classes import NORMAL_NAMES
from repjax.data.items import NO_CLASS, Item, Part, Source
from repjax.errors import RepjaxError, listing

_log = logging.getLogger(__name__)

_PARTS = ("train", "test")
_MASKS = "ground_truth"
_SYSTEM_FILES = frozenset({"__macosx", "thumbs.db", "desktop.ini"})


def from_folder(folder: Path, part: Part) -> Source:
    return _arrange(folder, _walk(folder, ()), lambda member: (folder / member).read_bytes(), part)


def from_zip(path: Path, part: Part) -> Source:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise RepjaxError(f"{path} is damaged or not a zip file") from error
    members = {info.filename.replace("\\", "/").removeprefix("./"): info for info in archive.infolist()}
    files = (name for name in members if not name.endswith("/") and not any(map(_is_hidden, name.split("/"))))
    return _arrange(path, files, lambda member: archive.read(members[member]), part)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FILES


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[str]:
    """Follows links, except into a folder that it is already inside."""
    if (real := folder.resolve()) in ancestors:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_hidden(entry.name):
                continue
            if entry.is_dir():
                yield from (f"{entry.name}/{below}" for below in _walk(Path(entry), (*ancestors, real)))
            else:
                yield entry.name


def _arrange(root: Path, files: Iterable[str], read_bytes: Callable[[str], bytes], part: Part) -> Source:
    folders, skipped = {}, []
    for member in sorted(files):
        if member[member.rfind(".") :].lower() in images.SUFFIXES:
            folders[member] = member.split("/")[:-1]
        else:
            skipped.append(member)
    folders = _without_wrappers(folders)

    tops = {member: inside[0].lower() if inside else "" for member, inside in folders.items()}
    # Beside other folders, but none named train, "test" is just one more class.
    present = set(tops.values()) - {_MASKS}
    is_split = "train" in present or present == {"test"}
    if is_split and part not in present:
        raise RepjaxError(f"{root} has no {part} part; to use another part, pass its folder")
    labels = {}
    for member, inside in folders.items():
        if is_split and tops[member] not in _PARTS:
            skipped += [] if tops[member] == _MASKS else [member]
        else:
            labels[member] = next(iter(inside[is_split:]), NO_CLASS)

    def read(member: str) -> np.ndarray:
        return images.decode(read_bytes(member))

    prefix = "" if root == Path() else f"{root}/"
    items = [
        Item(prefix + member, label, functools.partial(read, member))
        for member, label in labels.items()
        if not is_split or tops[member] == part
    ]
    if skipped and items:
        what = "not images, or outside train and test" if is_split else "not images"
        _log.warning("skipped %d file(s) in %s (%s): %s", len(skipped), root, what, listing(skipped, most=3))
    return Source(str(root), items, frozenset(labels.values()))


def _without_wrappers(folders: dict[str, list[str]]) -> dict[str, list[str]]:
    """Drops a lone top folder that holds only further folders, as zipping a data set leaves one."""
    while folders and all(len(inside) > 1 for inside in folders.values()):
        top, *others = {inside[0] for inside in folders.values()}
        if others or top.lower() in (*_PARTS, *NORMAL_NAMES):
            break
        folders = {member: inside[1:] for member, inside in folders.items()}
    return folders
