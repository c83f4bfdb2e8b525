"""Run the examples of docs/gallery.md, which write its figures."""

import contextlib
import re
from pathlib import Path

import matplotlib

DOCS = Path(__file__).resolve().parents[1] / "docs"

if __name__ == "__main__":
    examples = re.findall(r"^```python\n(.*?)^```", (DOCS / "gallery.md").read_text(encoding="utf-8"), re.M | re.S)
    with contextlib.chdir(DOCS / "figures" / "gallery"), matplotlib.rc_context({"savefig.dpi": 100}):
        exec("\n".join(examples), {})
