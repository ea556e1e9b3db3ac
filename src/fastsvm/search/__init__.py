"""Cross-validation and grid search. Only `_grid` and `_evaluation` import scikit-learn.

_fold_model   a fold's model, which already knows most of its held-out scores
_engine       trains candidates on folds, sharing kernel values and starting points
_schedule     divides that work among threads, or over a Dask cluster
validation    held-out predictions, for the command line
_evaluation   scikit-learn's estimators, pipelines and scorers on the engine
_grid         GridSearchCV
"""
