# The public names. `__init__.py` reads this file, and imports each on first use.

from . import distributed as distributed
from . import plots as plots
from .diagnostics import diagnose as diagnose
from .estimators._any_loss import KernelClassifier as KernelClassifier
from .estimators._any_loss import KernelRegressor as KernelRegressor
from .estimators._classifiers import SVC as SVC
from .estimators._classifiers import NuSVC as NuSVC
from .estimators._one_class import OneClassSVM as OneClassSVM
from .estimators._regressors import SVR as SVR
from .estimators._regressors import NuSVR as NuSVR
from .estimators._scaler import RangeScaler as RangeScaler
from .estimators.linear import LinearSVC as LinearSVC
from .estimators.linear import LinearSVR as LinearSVR
from .estimators.linear import l1_min_c as l1_min_c
from .estimators.pegasos import PegasosClassifier as PegasosClassifier
from .io._to_onnx import to_onnx as to_onnx
from .io.fsvm_estimators import load as load
from .io.fsvm_estimators import save as save
from .io.libsvm_estimators import load_libsvm_model as load_libsvm_model
from .io.libsvm_estimators import save_libsvm_model as save_libsvm_model
from .io.sklearn_models import from_sklearn as from_sklearn
from .io.sklearn_models import to_sklearn as to_sklearn
from .io.svmlight import load_svmlight_file as load_svmlight_file
from .kernels import CompiledKernel as CompiledKernel
from .search._grid import GridSearchCV as GridSearchCV
