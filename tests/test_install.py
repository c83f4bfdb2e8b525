"""The package, installed away from the checkout. The new environment gets only what the package declares."""

import json
import os
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import spherenets as sn

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_citation_and_the_changelog_name_this_release():
    assert f"version: {sn.__version__}" in (ROOT / "CITATION.cff").read_text().splitlines()
    assert f"## {sn.__version__}" in (ROOT / "CHANGELOG.md").read_text().splitlines()


def test_the_requirements_suit_other_libraries():
    """requests warns at import beside a chardet newer than it knows. PyTorch before 2.4.1 fails with NumPy 2."""
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert "chardet" not in setup["options"]["install_requires"]
    [torch] = map(Requirement, setup["options.extras_require"]["torch"].split())
    assert list(torch.specifier.filter(["2.2.2", "2.3.1", "2.4.0", "2.13.0"])) == ["2.13.0"]


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")
def test_the_main_job_runs_from_a_new_environment(tmp_path):
    clone, env = tmp_path / "clone", tmp_path / "env"
    for name in ("spherenets", "tensors"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "all"]):
        run("git", *command, cwd=clone)
    run(sys.executable, "-m", "venv", "--without-pip", env)
    pip = [sys.executable, "-m", "pip", "--python", env / "bin/python", "--log", tmp_path / "log"]
    run(*pip, "install", "--no-compile", f"git+{clone.as_uri()}")
    assert "Warning: " not in (tmp_path / "log").read_text()  # as setuptools would print one
    [packages] = env.glob("lib/*/site-packages")
    shutil.rmtree(clone)
    for name in ("studies/runs/templates/report.html", "__init__.pyi", "py.typed", "../tensors/py.typed"):
        assert (packages / "spherenets" / name).exists()

    # Permissions do not stop root, so a file also stands wherever a cache folder would go.
    for source in packages.glob("spherenets/**/__init__.py"), packages.glob("tensors/__init__.py"):
        for path in source:
            path.with_name("__pycache__").touch()
    homeless = (
        os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME"), os.devnull) | {"NUMBA_CACHE_DIR": "", "PYTHONPATH": ""}
    )
    run("chmod", "-R", "a-w", env)
    try:
        where = run(
            env / "bin/python", "-c", "import spherenets; print(spherenets.__file__)", cwd=tmp_path, env=homeless
        )
        rows = json.loads(
            run(
                env / "bin/spherenets",
                "rates",
                "relu",
                "--widths",
                "256",
                "--json",
                "--out",
                tmp_path / "out",
                cwd=tmp_path,
                env=homeless,
            )
        )["rows"]
    finally:
        run("chmod", "-R", "u+w", env)
    assert where.startswith(str(packages))
    assert rows[0]["upper"] == sn.wf2(sn.Network("relu", 3, 256)).upper
