"""A dataset's videos and their labels, from class folders or from a list."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

from pydecode._base.arguments import one_of
from pydecode.data.class_names import Classes, classes_among
from pydecode.data.columns import Row
from pydecode.data.frame_folder import videos_and_frame_folders
from pydecode.data.list_file import read_lines, read_list
from pydecode.data.released import upgrade_paths
from pydecode.data.segment import Segment, path_of
from pydecode.data.skips import logger
from pydecode.data.text_list import holds_data
from pydecode.errors import open_error
from pydecode.source.listing import has_video_extension, is_clutter
from pydecode.source.remote.urls import is_url

AnyPath = str | os.PathLike[str]

NO_LABEL = -1
UCF101_LIST = re.compile(r"(train|test)list\d+\.txt")
HMDB51_LIST = re.compile(r"(.+)_test_split(\d+)\.txt")
HMDB51_SPLITS = {"unused": 0, "train": 1, "test": 2}


class LabeledVideoPaths:
    """A sequence of `(path, {"label": label})`, where the dict also has a list's other columns.

    The loaders number class names in sorted order, or in the order of `classes`; the result is in
    `class_to_idx`. Pass the training set's `class_to_idx` as `classes` for a list that lacks some.
    """

    def __init__(
        self, paths_and_labels: Sequence[tuple[AnyPath | Segment, Any]], path_prefix: AnyPath = ""
    ) -> None:
        self._paths_and_labels = paths_and_labels
        self.path_prefix = path_prefix
        self.class_to_idx: dict[str, int] = {}
        # By label: the folders in which a video may be, if it is not directly under the prefix.
        self._class_folders: dict[int, tuple[str, ...]] = {}
        self._columns: dict[str, list[Any]] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_paths(state))

    def __len__(self) -> int:
        return len(self._paths_and_labels)

    def __getitem__(self, index: int) -> tuple[Any, dict[str, Any]]:
        source, label = self._paths_and_labels[index]
        path = path_of(source)
        if isinstance(path, str | os.PathLike):
            path = self._locate(path, label)
        others = {key: values[index] for key, values in self._columns.items()}
        located = replace(source, path=path) if isinstance(source, Segment) else path
        return located, {"label": label, **others}

    def _locate(self, name: AnyPath, label: Any) -> str:
        path = os.fspath(name) if is_url(str(name)) else os.path.join(self.path_prefix, name)
        if self._class_folders and not os.path.exists(path):
            folders = self._class_folders.get(label, ())
            places = (os.path.join(self.path_prefix, folder, name) for folder in folders)
            path = next(filter(os.path.exists, places), path)
        return path

    @classmethod
    def from_path(cls, data_path: AnyPath, *, classes: Iterable[str] | None = None) -> Self:
        """Load a list file, a folder of class folders, or HMDB51's folder of splits."""
        if not os.path.isdir(data_path):
            return cls.from_csv(data_path, classes=classes)
        if any(map(HMDB51_LIST.fullmatch, os.listdir(data_path))):
            return cls.from_hmdb51(data_path, classes=classes)
        return cls.from_directory(data_path, classes=classes)

    @classmethod
    def from_csv(cls, file_path: AnyPath, *, classes: Iterable[str] | None = None) -> Self:
        """Load a list file. A video without a label gets -1."""
        file = Path(file_path)
        if match := HMDB51_LIST.fullmatch(file.name):
            return cls.from_hmdb51(file, int(match[2]), classes=classes)
        rows, others, may_be_in_class_folders = read_list(os.fspath(file_path))
        known = None if classes is None else Classes(classes)
        if UCF101_LIST.fullmatch(file.name):
            if not (known and known.numbers):
                known = _ucf101_classes(file.with_name("classInd.txt"))
            if known and known.numbers:
                rows = [row._replace(label=PurePosixPath(row.path).parent.name) for row in rows]
        known = known or classes_among(file, (r.label for r in rows if isinstance(r.label, str)))
        paths = cls._of(file, [(_source(row), _number(file, row, known)) for row in rows], known)
        paths._columns = others
        if may_be_in_class_folders:
            paths._class_folders = {n: _folder_names(name) for name, n in known.numbers.items()}
        return paths

    @classmethod
    def from_directory(cls, dir_path: AnyPath, *, classes: Iterable[str] | None = None) -> Self:
        """Load `dir_path/class/video`, at any depth below the class. A video may be a folder."""
        root = os.path.expanduser(dir_path)
        try:
            names = sorted(name for name in os.listdir(root) if not is_clutter(name))
            folders = [name for name in names if os.path.isdir(os.path.join(root, name))]
            videos = {name: videos_and_frame_folders(os.path.join(root, name)) for name in folders}
        except OSError as error:
            raise open_error(error.filename or root, error) from None
        if not folders:
            raise ValueError(f"{root} has no class folders; expected {root}/CLASS/VIDEO")
        if strays := [name for name in names if has_video_extension(name) and name not in videos]:
            logger.warning(
                "%s: left out %d videos in no class folder, such as %s",
                root,
                len(strays),
                strays[0],
            )
        known = classes_among(root, folders) if classes is None else Classes(classes)
        if unknown := [name for name in folders if videos[name] and known.find(name) is None]:
            raise ValueError(f"{root}: the folder {unknown[0]!r} is not among the classes")
        pairs = [(path, known.find(name)) for name in folders for path in videos[name]]
        return cls._of(root, pairs, known)

    @classmethod
    def from_hmdb51(
        cls,
        data_path: AnyPath,
        split_id: int = 1,
        split_type: str = "train",
        *,
        classes: Iterable[str] | None = None,
    ) -> Self:
        """Load one `CLASS_test_splitN.txt`, or a folder of them.

        As in pytorchvideo, labels are the classes' names; with `classes`, they are numbers.
        """
        one_of("split_type", split_type, list(HMDB51_SPLITS))
        source = Path(data_path)
        known = Classes(() if classes is None else classes)
        if not source.exists():
            raise open_error(str(source), FileNotFoundError("No such file or directory"))
        pairs = []
        for file in sorted(source.iterdir()) if source.is_dir() else [source]:
            match = HMDB51_LIST.fullmatch(file.name)
            if not match or is_clutter(file.name) or int(match[2]) != split_id:
                continue
            for row in read_list(str(file), trusts_hashes=True).rows:
                if row.label not in HMDB51_SPLITS.values():
                    raise ValueError(f"{file}, {row.line}: the split must be 0, 1 or 2")
                if row.label == HMDB51_SPLITS[split_type]:
                    named = row._replace(label=match[1])
                    label = _number(file, named, known) if known.numbers else match[1]
                    pairs.append((f"{match[1]}/{row.path}", label))
        return cls._of(f"{source} (split {split_id}, {split_type})", pairs, known)

    @classmethod
    def _of(cls, source: object, pairs: Sequence[tuple[Any, Any]], known: Classes) -> Self:
        if not pairs:
            raise ValueError(f"{source} has no videos")
        paths = cls(pairs)
        paths.class_to_idx = known.numbers
        return paths


def _source(row: Row) -> str | Segment:
    return row.path if row.span is None else Segment(row.path, *row.span)


def _number(file: Path, row: Row, known: Classes) -> Any:
    if not isinstance(row.label, str):
        return NO_LABEL if row.label is None else row.label
    if (number := known.find(row.label)) is None:
        raise ValueError(f"{file}, {row.line}: {row.label!r} is not among the classes")
    return number


def _ucf101_classes(file: Path) -> Classes | None:
    if not file.exists():
        return None
    numbers = {}
    for line in filter(holds_data, read_lines(str(file))):
        if not (match := re.fullmatch(r"\s*([0-9]+)[\s,;]+(\S+)\s*", line.text)):
            raise ValueError(f"{file}, {line}: expected a number, then a class's name")
        numbers[match[2]] = int(match[1])
    return Classes(numbers)


def _folder_names(name: str) -> tuple[str, ...]:
    """The spellings that Kinetics' download scripts use."""
    joined = name.replace(" ", "_")
    return name, joined, re.sub(r"[()']", "", joined)
