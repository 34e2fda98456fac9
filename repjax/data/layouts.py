"""Data sets whose parts are listed in files of their own: CUB-200-2011 and UCF101."""

import posixpath
from pathlib import Path
from typing import NamedTuple

from repjax.data.items import Part, Tree
from repjax.errors import RepjaxError

_UCF_VIDEOS, _UCF_LISTS = "UCF-101", "ucfTrainTestlist"


class Entry(NamedTuple):
    part: Part | None  # None where the source has no parts
    label: str


def listed(tree: Tree, split: int) -> dict[str, Entry] | None:
    """By member, or None if the tree has no such lists. A listed file that is missing will fail to read."""
    try:
        return _cub(tree) or _ucf(tree, split)
    except RepjaxError:
        raise
    except (KeyError, ValueError) as error:
        raise RepjaxError(f"the split files of {tree.root} are damaged ({error!r}); unpack them again") from error


def cub_table(tree: Tree, name: str) -> dict[str, str] | None:
    """The rest of each line of CUB's file `name`, by the member that the line's number stands for."""
    table = tree.find(name)
    if table is None or (index := posixpath.join(posixpath.dirname(table), "images.txt")) not in tree.members:
        return None
    paths, values = (dict(line.split(maxsplit=1) for line in tree.lines(member)) for member in (index, table))
    return {posixpath.join(posixpath.dirname(table), "images", path): values[key] for key, path in paths.items()}


def _cub(tree: Tree) -> dict[str, Entry] | None:
    parts: dict[str, Part] = {"1": "train", "0": "test"}
    table = cub_table(tree, "train_test_split.txt") or {}
    return {member: Entry(parts[flag], member.split("/")[-2]) for member, flag in table.items()}


def _ucf(tree: Tree, split: int) -> dict[str, Entry] | None:
    lists = tree
    # The videos and the lists are two downloads, which unpack side by side.
    if (folder := tree.root.absolute()).name == _UCF_VIDEOS and (beside := folder.with_name(_UCF_LISTS)).is_dir():
        lists = Tree(beside, {path.name for path in beside.iterdir()}, lambda name: (beside / name).open("rb"))
    if not lists.find("trainlist01.txt"):
        return None
    # Copies of the data set differ in the capitals of one class.
    members = {Path(member).name.lower(): member for member in tree.members}
    entries = {}
    parts: tuple[Part, ...] = ("train", "test")
    for part in parts:
        if (member := lists.find(name := f"{part}list{split:02}.txt")) is None:
            raise RepjaxError(f"{lists.root} has no {name}; pass another --config.video.split")
        for line in lists.lines(member):
            label, file = line.split()[0].split("/")
            entries[members.get(file.lower(), f"{label}/{file}")] = Entry(part, label)
    return entries
