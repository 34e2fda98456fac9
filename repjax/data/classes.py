"""Which classes a model learns, and which are normal."""

import unicodedata
from collections.abc import Iterable

from repjax.data.items import NO_CLASS, Source
from repjax.errors import RepjaxError, listing, unknown

NORMAL_NAMES = ("good", "normal")

Classes = str | int | Iterable[str | int] | None


def chosen_normal(source: Source, normal: Classes, anomalous: Classes) -> set[str] | None:
    """The normal classes among the source's items as the user named them, or None if they named none."""
    if normal is not None and anomalous is not None:
        raise RepjaxError("pass --normal or --anomalous, not both")
    choice = anomalous if normal is None else normal
    if choice is None:
        return None
    named = {
        unicodedata.normalize("NFC", str(name))
        for name in (choice if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice])
    }
    present = {item.label for item in source.items}
    # An anomalous class often has no training images.
    known = source.classes if normal is None else present
    for name in sorted(named - known):
        raise unknown("class", name, known - {NO_CLASS})
    chosen = present - named if normal is None else named
    if not named or not chosen:
        raise RepjaxError(
            f"that leaves no {'normal' if named else 'named'} class; {source.name} has: {listing(present)}"
        )
    return chosen


def normal_by_name(classes: Iterable[str]) -> set[str]:
    return {name for name in classes if name.lower() in NORMAL_NAMES}


def normal_for_training(source: Source, normal: Classes, anomalous: Classes) -> set[str]:
    present = {item.label for item in source.items}
    chosen = chosen_normal(source, normal, anomalous) or normal_by_name(present)
    if not chosen and len(present) > 1:
        # Learning from all of them would teach the model that the defects are normal.
        names = listing(name or "(no class)" for name in present)
        raise RepjaxError(
            f"{source.name} has the classes {names}; say which to learn with --normal or --anomalous, "
            "or tell them apart with --config=classify"
        )
    return chosen or present


def for_classifier(source: Source) -> set[str]:
    source.require_labels("fitting a classifier")
    present = {item.label for item in source.items}
    if len(present) < 2:
        raise RepjaxError(f"{source.name} has only the class {listing(present)}; a classifier takes two or more")
    return present


def refuse_detector_options(**detector_options: object) -> None:
    for name, value in detector_options.items():
        if value is not None:
            raise RepjaxError(f"--{name} is for detectors, and this model is not one; leave it out")
