"""Which frames are anomalous: from UCSD's .m file and its masks, or from a frame_labels.csv."""

import collections
import csv
import posixpath
import re
from collections.abc import Mapping, Sequence

from repjax.data.items import Item, Tree
from repjax.errors import RepjaxError, listing

NORMAL, ANOMALOUS = "normal", "anomalous"
_TABLE = "frame_labels.csv"
_SCRIPT = re.compile(r"(.*/)?UCSDped\d\.m")
_MASK_OR_BACKUP = re.compile(r"(.*/)?(Test\d+_gt/[^/]+|UCSDped\d\.m~)")

# By the clip's path in the tree, or the end of that: its anomalous frames, counted from 1.
Labels = Mapping[str, Sequence[range]]


def files(tree: Tree) -> set[str]:
    """The members that are labels, and not frames."""
    return {
        member
        for member in tree.members
        if _SCRIPT.fullmatch(member) or _MASK_OR_BACKUP.fullmatch(member) or posixpath.basename(member) == _TABLE
    }


def mask_of(member: str) -> str:
    return f"{posixpath.dirname(member)}_gt/{posixpath.splitext(posixpath.basename(member))[0]}.bmp"


def read(tree: Tree) -> Labels | None:
    scripts = [member for member in tree.members if _SCRIPT.fullmatch(member)]
    if len({posixpath.basename(script) for script in scripts}) > 1:
        raise RepjaxError(f"{tree.root} holds two scenes ({listing(scripts)}); pass the folder of one")
    if script := next((script for script in scripts if "Train/" not in script), None):
        return _of_script(tree, script)
    table = tree.find(_TABLE)
    return _of_table(tree, table) if table else None


def apply(labels: Labels | None, clip: str, frames: list[Item]) -> list[Item]:
    """A clip that the labels do not name is normal, unless it has a class."""
    if labels is None:
        return frames
    ranges = next((labels[name] for name in _names(clip) if name in labels), None)
    if ranges is None:
        return [item._replace(label=item.label or NORMAL) for item in frames]
    return [item._replace(label=ANOMALOUS if any(item.frame in each for each in ranges) else NORMAL) for item in frames]


def _names(clip: str) -> list[str]:
    """What a clip may be called, the most exact first."""
    parts = clip.split("/")
    return [*("/".join(parts[start:]) for start in range(len(parts))), posixpath.splitext(parts[-1])[0]]


def _of_script(tree: Tree, member: str) -> Labels:
    """It has a line such as `TestVideoFile{end+1}.gt_frame = [5:90, 140:200];` for each test clip in turn."""
    code = " ".join(line.partition("%")[0] for line in tree.lines(member))
    if not (lists := re.findall(r"gt_frame\s*=\s*\[([^]]*)]", code)):
        raise RepjaxError(f"{tree.root}/{member} lists no frames; unpack it again")
    spans = (re.findall(r"(\d+)(?:\s*:\s*(\d+))?", each) for each in lists)
    return {
        f"Test{number:03}": [range(int(first), int(last or first) + 1) for first, last in pairs]
        for number, pairs in enumerate(spans, 1)
    }


def _of_table(tree: Tree, member: str) -> Labels:
    labels: dict[str, list[range]] = collections.defaultdict(list)
    try:
        for row in csv.DictReader(tree.lines(member)):
            frame, anomalous = int(row["frame"]), {"0": False, "1": True}[row["anomalous"]]
            labels[row["clip"]] += [range(frame, frame + 1)] * anomalous
    except (KeyError, TypeError, ValueError) as error:
        raise RepjaxError(
            f"{tree.root}/{member} must be UTF-8 with the columns clip,frame,anomalous, the last 0 or 1 ({error!r})"
        ) from error
    clips = {clip for file in tree.members for clip in (file, posixpath.dirname(file))}
    counts = collections.Counter(name for clip in clips for name in set(_names(clip)))
    if unclear := [name for name in labels if counts[name] != 1 and name not in clips]:
        problem = f"names clips that are not there, or are there twice: {listing(unclear, most=3)}"
        raise RepjaxError(f"{tree.root}/{member} {problem}; give their paths")
    return dict(labels)
