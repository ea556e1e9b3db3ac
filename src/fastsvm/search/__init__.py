"""Cross-validation and grid search. Only `_grid` and `_evaluation` import scikit-learn.

_fold_model   a fold's model, which already knows most of its held-out scores
_schedule     divides a search into blocks, and threads and cache among them
_cluster      runs blocks on Dask
_folds        trains one candidate on the folds of one kernel
_engine       orders a block's fits, so that they share kernel values and starting points
validation    held-out predictions, for the command line
_evaluation   scikit-learn's estimators, pipelines and scorers on the engine
_grid         GridSearchCV
"""
