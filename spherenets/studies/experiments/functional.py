from spherenets.studies.functional import FunctionalLimit, PathSummary, functional_limit  # noqa: F401
