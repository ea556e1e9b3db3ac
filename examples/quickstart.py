"""Train on the handwritten digits that ship with scikit-learn, beside scikit-learn."""

from timeit import repeat

import sklearn.svm
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastsvm

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)


def report(name, model):
    seconds = min(repeat(lambda: model.fit(X, y), number=1, repeat=5))
    print(f"{name:13} accuracy {model.score(X_test, y_test):.4f}   fit {1000 * seconds:5.1f} ms")
    return model


model = report("fastsvm", fastsvm.SVC(C=10))
report("scikit-learn", sklearn.svm.SVC(C=10))
print()
print(fastsvm.diagnose(model, X, y))
