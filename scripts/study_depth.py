"""Study whether deep networks converge like 1 / width: study_depth.py --out DIR [--quick]"""

from pathlib import Path

from papers import answers, headline
from papers.digits import standardised_digits

if __name__ == "__main__":
    headline.main(Path(__file__).parent / "plans" / "depth.toml", answers.depth, digits=standardised_digits(200))
