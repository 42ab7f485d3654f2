"""Files that appear in a folder only once all of them are on disk."""

import contextlib
import os
import stat
import tempfile
from io import BufferedWriter
from pathlib import Path

# How the name of a folder of staged files starts.
STAGING_PREFIX = ".loadstone-"


def check_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{str(path)!r} is not a regular file; name the file to write")


def _inherit_access(staged: Path, old: os.stat_result) -> None:
    """Gives a file the owner and permissions of the one that it replaces."""
    mode = old.st_mode & 0o777
    new = staged.stat()
    # Only root may set the owner, and only a member the group.
    if new.st_uid != old.st_uid:
        with contextlib.suppress(OSError):
            os.chown(staged, old.st_uid, -1)
    if new.st_gid != old.st_gid:
        try:
            os.chown(staged, -1, old.st_gid)
        except OSError:
            # The old group's rights must not go to another group.
            mode &= ~stat.S_IRWXG
    # A file system without permissions, such as FAT, shows one mode for all and refuses others.
    if new.st_mode & 0o777 != mode:
        staged.chmod(mode)


class StagedFiles:
    """A FileSink. Until commit() the files lie in a hidden folder, which leaving `with` removes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: list[str] = []
        self._file: BufferedWriter | None = None
        # Renaming works only within one file system, so the files are staged in the nearest
        # ancestor of `folder` that exists.
        ancestor = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        self._temporary = tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=ancestor)
        self._staging = Path(self._temporary.name)

    def __enter__(self) -> "StagedFiles":
        return self

    def __exit__(self, *_: object) -> None:
        with self._temporary:
            if self._file is not None:
                self._file.close()

    def begin(self, path: str) -> None:
        self._end_file()
        (self._staging / path).parent.mkdir(parents=True, exist_ok=True)
        self._file = (self._staging / path).open("xb")
        self._names.append(path)

    def append(self, data: bytes) -> None:
        assert self._file is not None
        self._file.write(data)

    def commit(self) -> list[Path]:
        """Replaces any files of the same names, keeping their permissions."""
        self._end_file()
        # Every check comes before the first file is replaced.
        for name in self._names:
            target = self._folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            check_replaceable(target)
            if target.exists():
                _inherit_access(self._staging / name, target.stat())
        # The first file refers to the others, so it appears last.
        for name in reversed(self._names):
            (self._staging / name).replace(self._folder / name)
        return [self._folder / name for name in self._names]

    def _end_file(self) -> None:
        if self._file is not None:
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            self._file = None
