"""Set up .venv if need be, and then run the demo or the tests. Standard library only.

python start.py demo            install, and scan the demo's reviews
python start.py test [ARGS]     install with the development tools, and run pytest
python start.py dev             only install with the development tools
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "2.13.0"


def run_python(*arguments: str, quiet: bool = False) -> bool:
    environment = {**os.environ, "VIRTUAL_ENV": str(ENVIRONMENT)}
    return subprocess.run([PYTHON, *arguments], cwd=ROOT, env=environment, capture_output=quiet).returncode == 0


def prefer_cpu_torch() -> None:
    """On Linux the default build of torch brings 3 GB of CUDA, which a machine without a GPU can do without."""
    if sys.platform != "linux" or shutil.which("nvidia-smi") or run_python("-m", "pip", "show", "torch", quiet=True):
        return
    # pip may already know where CPU builds are. If not, uv does.
    known_to_pip = run_python("-m", "pip", "install", "--no-deps", f"torch=={TESTED_TORCH}+cpu", quiet=True)
    if not (known_to_pip or run_python("-m", "uv", "pip", "install", "--torch-backend=cpu", "torch")):
        print("The CPU build of torch is not available. Installing the default build, a 3 GB download.", flush=True)


def run_install_step(*arguments: str) -> None:
    if not run_python(*arguments):
        sys.exit("The install failed: see the messages above.")


def install_package(target: str) -> None:
    stamp, expected = ENVIRONMENT / f"installed {target}.txt", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == expected:
        return
    print(f"Installing into {ENVIRONMENT}", flush=True)
    # A working environment is not made again: this may be its own interpreter, which Windows cannot overwrite.
    if not (PYTHON.exists() and run_python("-m", "pip", "--version", quiet=True)):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run_install_step("-m", "pip", "install", "--quiet", "uv")
    prefer_cpu_torch()
    run_install_step("-m", "uv", "pip", "install", "--quiet", "--compile-bytecode", "--editable", target)
    stamp.write_bytes(expected)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("bee-audit needs Python 3.11 or later.")
    task, *arguments = sys.argv[1:] or [""]
    if task not in ("demo", "test", "dev"):
        sys.exit(__doc__)
    install_package("." if task == "demo" else ".[dev]")
    command = {"demo": ("-m", "bee_audit", "demo"), "test": ("-m", "pytest")}.get(task)
    if command and not run_python(*command, *arguments):
        sys.exit(1)
    if task == "demo":
        activate = PYTHON.relative_to(ROOT).with_name("activate")
        print(f"To have the bee-audit command, first run: {'' if os.name == 'nt' else 'source '}{activate}")


if __name__ == "__main__":
    main()
