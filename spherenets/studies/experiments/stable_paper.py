from papers.stable_data import JUMPS, Split, benchmark_splits, jump_splits  # noqa: F401
