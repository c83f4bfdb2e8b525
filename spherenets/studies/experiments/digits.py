from papers.digits import standardised_digits  # noqa: F401
