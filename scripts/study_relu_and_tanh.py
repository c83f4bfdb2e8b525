"""Study how fast ReLU and tanh networks converge: study_relu_and_tanh.py --out DIR [--quick]"""

from pathlib import Path

from papers import answers, headline

if __name__ == "__main__":
    headline.main(Path(__file__).parent / "plans" / "relu-and-tanh.toml", answers.relu_and_tanh)
