import csv
import subprocess
import sys

import pytest

from bee_audit.demo import generate_reviews


@pytest.fixture(scope="session")
def reviews_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("reviews") / "reviews.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *generate_reviews()])
    return path


@pytest.fixture(scope="session")
def command():
    def run(*arguments, before=""):
        program = f"{before}\nfrom bee_audit.cli import main\nmain()"
        return subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)

    return run
