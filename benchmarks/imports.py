"""Measure the CPU time that each function-level import would add to the import of its module.

python benchmarks/imports.py
"""

import ast
import subprocess
import sys

from thinc_humor.runtime.files import PACKAGE

PROGRAM_TEMPLATE = (
    "import time, {module}; start = time.process_time(); {statement}; print(time.process_time() - start)"
)


def main() -> None:
    for path in sorted(PACKAGE.rglob("*.py")):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        functions = [
            node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.FunctionDef)
        ]
        imports = [
            node
            for function in functions
            for node in ast.walk(function)
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        for statement in dict.fromkeys(map(ast.unparse, imports)):
            program = PROGRAM_TEMPLATE.format(module=module, statement=statement)
            seconds = float(subprocess.check_output([sys.executable, "-c", program]).split()[-1])
            print(f"{seconds:5.2f} s  {module.removeprefix('thinc_humor.'):28} {statement}", flush=True)


if __name__ == "__main__":
    main()
