"""The scikit-learn estimators: thin classes over the layers that train and predict."""
