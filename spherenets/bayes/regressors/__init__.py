"""Regressors as scikit-learn estimators. What they share is here, and each model has a room."""
