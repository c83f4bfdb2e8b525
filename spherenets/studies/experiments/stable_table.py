from papers.stable_table import cells, fresh_model  # noqa: F401
