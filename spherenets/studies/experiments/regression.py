from spherenets.studies.regression.scores import MODELS, deal, make_model, predict  # noqa: F401
