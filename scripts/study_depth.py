"""Study whether deep networks converge like 1 / width: study_depth.py --out DIR [--quick]"""

from pathlib import Path

from spherenets.cli import headline
from spherenets.studies.experiments import headlines
from spherenets.studies.experiments.digits import standardised_digits

if __name__ == "__main__":
    headline.main(Path(__file__).parent / "plans" / "depth.toml", headlines.depth, digits=standardised_digits(200))
