"""The linear estimators, and the kernel ones with kernel="linear"."""

from sklearn.base import is_classifier

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, PegasosClassifier, diagnose, l1_min_c

from . import data

MODELS = {
    "squared hinge": lambda: LinearSVC(),
    "hinge": lambda: LinearSVC(loss="hinge"),
    "l1": lambda: LinearSVC(penalty="l1", C=0.1),
    "crammer-singer": lambda: LinearSVC(multi_class="crammer_singer", C=0.1),
    "regression": lambda: LinearSVR(epsilon=0.1),
    "pegasos": lambda: PegasosClassifier(tol=None, max_iter=5),
    "SVC": lambda: SVC(kernel="linear"),
    "NuSVC": lambda: NuSVC(kernel="linear", nu=0.8),
    "SVR": lambda: SVR(kernel="linear"),
}
ROWS = (300, 20_000)


class Fit:
    """Each model on a tall table, which Newton's method takes, and on text, which descent takes."""

    params = (list(MODELS), ROWS)
    param_names = ("model", "rows")

    def setup(self, model, rows):
        self.model = MODELS[model]()
        classes = 3 if is_classifier(self.model) else 2
        self.table = data.classification(rows, 50, classes)
        self.text = data.documents(rows, n_classes=classes)

    def time_table(self, model, rows):
        self.model.fit(*self.table)

    def time_text(self, model, rows):
        self.model.fit(*self.text)


class Wide:
    params = (300, 3000)
    param_names = ("rows",)

    def setup(self, rows):
        self.data = data.classification(rows, 784)

    def time_linear_kernel(self, rows):
        SVC(kernel="linear", C=0.1).fit(*self.data)


class Features:
    params = ROWS
    param_names = ("rows",)
    number = 1  # a second warm start would have nothing to do

    def setup(self, rows):
        self.X, self.y = data.documents(rows, n_classes=3)
        self.model = LinearSVC(warm_start=True).fit(self.X, self.y)

    def time_predict(self, rows):
        self.model.predict(self.X)

    def time_warm_start(self, rows):
        self.model.set_params(C=1.5).fit(self.X, self.y)

    def time_diagnose(self, rows):
        diagnose(self.model, self.X, self.y)

    def time_l1_min_c(self, rows):
        l1_min_c(self.X, self.y)

    def time_partial_fit(self, rows):
        PegasosClassifier().partial_fit(self.X, self.y, classes=[0, 1, 2])
