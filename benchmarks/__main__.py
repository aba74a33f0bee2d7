"""List the benchmarks. Run one with `python -m benchmarks.NAME`."""

import ast
from pathlib import Path


def main() -> None:
    root = Path(__file__).parent
    for path in sorted(root.rglob("[!_]*.py")):
        docstring = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        name = ".".join(path.relative_to(root).with_suffix("").parts)
        if f"python -m benchmarks.{name}" in docstring:
            print(f"{name:26}{docstring.splitlines()[0]}")


if __name__ == "__main__":
    main()
