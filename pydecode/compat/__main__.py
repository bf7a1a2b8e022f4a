"""Write a wheel named decord, which satisfies pip and hands `import decord` over to pydecode."""

from __future__ import annotations

import argparse
import base64
import hashlib
import zipfile
from pathlib import Path

from pydecode.compat.alias import DECORD_VERSION, METADATA, SHIM

WHEEL = b"Wheel-Version: 1.0\nGenerator: pydecode\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def write_wheel(folder: Path) -> Path:
    # The wheel requires nothing: asked for pydecode by name, pip would fetch an unrelated package.
    sources = [SHIM / "decord.py", METADATA / "METADATA", METADATA / "top_level.txt"]
    files = {source.relative_to(SHIM).as_posix(): source.read_bytes() for source in sources}
    files[f"{METADATA.name}/WHEEL"] = WHEEL
    record = f"{METADATA.name}/RECORD"
    lines = [_record_line(name, data) for name, data in files.items()]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder.resolve() / f"decord-{DECORD_VERSION}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m pydecode.compat", description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the wheel; its path is printed")
    folder = parser.parse_args().folder
    try:
        print(write_wheel(folder))
    except OSError as error:
        parser.exit(1, f"error: cannot write the wheel into {folder}: {error.strerror}\n")


if __name__ == "__main__":
    main()
