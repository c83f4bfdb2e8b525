"""Study whether the distance follows depth / width: study_depth.py --out DIR [--quick]"""

from pathlib import Path

from papers import depth, headline
from papers.digits import standardised_digits

if __name__ == "__main__":
    headline.main(Path(__file__).parent / "plans" / "depth.toml", depth.answer, digits=standardised_digits(100))
