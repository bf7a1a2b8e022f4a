"""Write the corpus to a folder: python -m tests.corpus OUT_DIR [--only NAME...]

Ordinary files go in OUT_DIR, damaged ones in OUT_DIR/damaged, and OUT_DIR/manifest.json
describes both.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

from tests.corpus import CASES, MissingEncoderError, video


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tests.corpus", description="Write videos that are hard to seek in."
    )
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    args = parser.parse_args()

    failed = False
    for name in args.only:
        case = CASES[name]
        target = args.out_dir / case.path
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(video(name), target)
        except MissingEncoderError as error:
            print(f"{name}: skipped: {error}", file=sys.stderr)
        except RuntimeError as error:
            failed = True
            print(f"{name}: FAILED: {error}", file=sys.stderr)
        else:
            print(f"{name}: {case.description}")

    manifest = {
        name: {
            "path": case.path.as_posix(),
            "group": "damaged" if case.damaged else "ordinary",
            "description": case.description,
            "original": CASES[case.original].path.as_posix() if case.original else None,
        }
        for name, case in CASES.items()
        if (args.out_dir / case.path).exists()
    }
    (args.out_dir / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
