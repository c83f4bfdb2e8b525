"""Study how fast ReLU and tanh networks converge: study_relu_and_tanh.py --out DIR [--quick]"""

from pathlib import Path

from spherenets.cli import headline
from spherenets.studies.experiments import headlines

if __name__ == "__main__":
    headline.main(Path(__file__).parent / "plans" / "relu-and-tanh.toml", headlines.relu_and_tanh)
