"""`diagnose` on each family of models, and its renderings."""

import copy

from fastsvm import SVC, SVR, KernelClassifier, NuSVC, diagnose

from . import data

# Name -> the estimator, its data, and the large number of rows.
CASES = {
    "SVC": (SVC(), data.classification, 20_000),
    "NuSVC, 20 classes": (NuSVC(), lambda n: data.classification(n, n_classes=20), 6000),
    "SVR": (SVR(), data.regression, 8000),
    "sparse": (SVC(gamma=1.0), data.documents, 3000),
    "logistic": (KernelClassifier(), data.classification, 3000),
}


class Diagnose:
    params = (list(CASES), ["small", "large"])
    param_names = ("case", "size")

    def setup(self, name, size):
        model, make, large = CASES[name]
        self.data = make(300 if size == "small" else large)
        self.model = copy.copy(model).fit(*self.data)

    def time_diagnose(self, *_):
        diagnose(self.model, *self.data)

    def peakmem_diagnose(self, *_):
        diagnose(self.model, *self.data)


class Render:
    params = ([300, 10_000],)
    param_names = ("rows",)

    def setup(self, rows):
        X, y = data.classification(rows, n_classes=4)
        self.report = diagnose(SVC().fit(X, y), X, y)

    def time_html(self, _):
        self.report.to_html()

    def time_dict(self, _):
        self.report.to_dict(samples=True)
