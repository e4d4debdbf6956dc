#!/usr/bin/env bash
# Install one pip requirement, such as 'ppdata[cpu] @ git+file://localhost/path', into a clean environment,
# and use it as a newcomer would, away from the checkout.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "$0")/../../tools/make_demo_data.py" "$scratch"
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
PATH=$scratch/venv/bin:$PATH
unset PYTHONPATH
pip install --quiet "$1"

python make_demo_data.py photos
ppdata init photos/val
ppdata train -c config.yaml -o Global.epochs=1 -o Global.device=cpu | tee train.log
grep -q '\[Eval\]\[Epoch 1\]\[Avg\].*top1' train.log

python - <<'PYTHON'
import sys
from pathlib import Path

import ppdata

package = Path(ppdata.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
assert len(ppdata.list_recipes()) == 60
loader = ppdata.get("tiny_imagenet_val", {"root": "photos/val"}, {"num_workers": 2})
images, labels = next(iter(loader))
assert list(images.shape) == [128, 3, 56, 56] and int(labels.max()) == 3
PYTHON
echo "The installed package works."
