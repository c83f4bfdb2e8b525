"""A user's `build`, named as FILE.py:build. Calling it runs that file."""

import hashlib
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from modulefinder import ModuleFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tensors.checks import whole_number


@dataclass(frozen=True)
class ModelFile:
    """It carries the file's text to other processes. `digest` also covers what the file imports from its own folder."""

    path: Path
    function: str
    source: bytes = field(repr=False)
    digest: str
    neighbours: frozenset[str] = field(repr=False)

    @classmethod
    def named(cls, text: str, folder: Path = Path()) -> "ModelFile":
        """Nothing is run."""
        file, _, function = text.strip().rpartition(":")
        if not file.lower().endswith(".py") or not function.isidentifier():
            raise ValueError(f"name a model by its file and its function, as in model.py:build, and not as {text!r}")
        if not (path := folder / Path(file).expanduser()).is_file():
            raise ValueError(f"the model's file {path} does not exist")
        finder = _Neighbours([str(path.resolve().parent)])
        try:
            finder.run_script(str(path))
        except SyntaxError as error:
            raise ValueError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
        files = (getattr(module, "__file__", None) for _, module in sorted(finder.modules.items()))
        digest = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files if file)).hexdigest()[:32]
        return cls(path.resolve(), function, path.read_bytes(), digest, frozenset(finder.modules))

    @property
    def __name__(self) -> str:
        return f"{self.path.name}:{self.function}"

    def load(self) -> Callable[[int], Any]:
        if not callable(build := getattr(_module(self), self.function, None)):
            raise ValueError(f"{self.path.name} has no function named {self.function}")
        return build

    def __call__(self, width: int) -> Any:
        return self.load()(width)


class _Neighbours(ModuleFinder):
    def find_module(self, name: str, *places: Any) -> Any:  # type: ignore[override]
        try:
            return super().find_module(name, *places)
        except AttributeError:  # it cannot follow a package with no __init__.py
            raise ImportError(name) from None


@lru_cache(maxsize=16)
def _module(file: ModelFile) -> ModuleType:
    """It may import its neighbours, as a script may. They are then forgotten, since another folder may reuse a name."""
    module, path, new = ModuleType(f"_model_{file.digest}"), file.path, file.neighbours - sys.modules.keys()
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(file.source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:  # the file is the user's, and may raise anything
        raise ValueError(f"{path.name} raised {type(error).__name__}: {str(error).partition(chr(10))[0]}") from error
    finally:
        sys.path.remove(str(path.parent))
        for name in new:
            sys.modules.pop(name, None)
    return module


def shaped(rows: Any, shape: Any) -> Any:
    """The rows of a table, each in the shape that a model takes."""
    sizes = [whole_number("each size in shape", size, 1) for size in shape]
    if math.prod(sizes) != len(rows[0]):
        raise ValueError(f"the shape {tuple(sizes)} holds {math.prod(sizes)} numbers, and a row has {len(rows[0])}")
    return np.reshape(rows, (len(rows), *sizes))
