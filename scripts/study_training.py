"""Study how far trained networks are from the tangent kernel's prediction: study_training.py --out DIR [--quick]"""

from pathlib import Path

import numpy as np
from papers import headline, training
from papers.digits import parity_task

if __name__ == "__main__":
    x, y, points = parity_task()
    plan = Path(__file__).parent / "plans" / "training.toml"
    headline.main(plan, training.answer, lambda study: study, parities=np.column_stack([x, y]), digits=points)
