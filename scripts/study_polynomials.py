"""Study how fast polynomial networks converge: study_polynomials.py --out DIR [--quick]"""

from pathlib import Path

from papers import answers, headline

if __name__ == "__main__":
    headline.main(Path(__file__).parent / "plans" / "polynomials.toml", answers.polynomials)
