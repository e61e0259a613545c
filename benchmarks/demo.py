"""The time of `make demo` in a clean clone of the last commit, with pip's cache as it is.

python benchmarks/demo.py
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from measuring import run

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], clone], check=True)
        cost = run(shutil.which("make"), "--silent", "--directory", clone, "demo")
    print(f"make demo, from a clean clone: {cost}")
