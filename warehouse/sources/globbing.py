"""Matching a pattern on the disk, where links may lead in circles."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress


def matches(root: str, pattern: str) -> set[str]:
    """What `glob` would find below `root`, though a folder is entered by one route only.

    `glob` follows every route, and two links from a folder to itself make a trillion of them.
    """
    found = {root}
    for index, part in enumerate(parts := pattern.split(os.sep)):
        folders = {os.path.realpath(path) for path in found if os.path.isdir(path)}
        if part != "**":
            found = {
                os.path.join(folder, name)
                for folder in folders
                for name in glob.glob(part, root_dir=folder, include_hidden=True)
            }
            continue
        entries = _everything_below(folders)
        is_last = index == len(parts) - 1
        found = {entry.path for entry in entries if is_last or _is_folder(entry)}
        # `**` may stand for no folder at all, but `glob` never gives the root itself.
        if len(parts) > 1:
            found |= folders
    return found


def _everything_below(folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
    waiting = list(folders)
    entered = set(waiting)
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                yield entry
                if _is_folder(entry) and (folder := os.path.realpath(entry)) not in entered:
                    entered.add(folder)
                    waiting.append(folder)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads to itself.
        return False
