"""`ppdata train` from a checkout: python tools/train.py -c config.yaml [-o Key.path=value]."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from ppdata.cli import main

    main(["train", *sys.argv[1:]])
