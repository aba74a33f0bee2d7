#!/usr/bin/env bash
# Install the wheel with the newest dependencies, and use it outside the checkout as a user would.
# Usage: scripts/check_latest.sh PYTHON
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$1
if ! command -v "$python" >/dev/null; then
  echo "There is no $python. Install it, or name another: make latest LATEST_PYTHON=PATH" >&2
  exit 2
fi

environment=$checkout/.cache/latest
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
"$python" -m venv --clear "$environment"
export PATH=$environment/bin:$PATH DVC_NO_ANALYTICS=1
unset PYTHONDONTWRITEBYTECODE PYTHONPATH
cd "$work_directory"
pip wheel --quiet --no-deps "$checkout"
pip install --quiet --no-compile unshortcut-*.whl
python --version
pip list --format freeze | grep -iE '^(dvc|jax|mlflow|polars|scikit-learn|torch|transformers)=='

# The README's example. A FutureWarning is a failure.
mkdir data
cp "$checkout/data/demo.csv" data
sed -n '/^```python$/,/^```$/{/^```/!p;}' "$checkout/README.md" >readme_example.py
grep -q '^assert ' readme_example.py
python -W error::FutureWarning readme_example.py

# A project with the linear model alone, from `init` to a verified champion.
unshortcut init latest --data data/demo.csv --concept-file "$checkout/concepts.yaml"
cd latest
python - <<'END'
from pathlib import Path

from ruamel.yaml import YAML

yaml = YAML()
params = yaml.load(Path("params.yaml"))
params["models"] = {"linear": params["models"]["linear"]}
params["audit"]["tolerance"] = 10  # the linear model alone keeps a small Bias@C
yaml.dump(params, Path("params.yaml"))
END
dvc repro 2>&1 | tee ../repro.log
if grep FutureWarning ../repro.log; then
  exit 1
fi
unshortcut gate
unshortcut lineage models:/latest@champion --verify
