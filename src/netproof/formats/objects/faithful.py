"""The scikit-learn estimators, and their settings, that skl2onnx is known to export faithfully.

The exporter ignores some settings without a word, and its rounding to float32 can move a jump.
Trial points may miss either, so whatever is not listed here is refused.
"""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np

from netproof.model.errors import InputError

_INSTEAD = "export it yourself and give the ONNX model, whose verdicts are about that file alone"
# Their settings only steer the fitting, apart from those in `_ONLY`.
_FITTED = {
    *("ARDRegression", "BayesianRidge", "ElasticNet", "ElasticNetCV", "GammaRegressor"),
    *("HuberRegressor", "Lars", "LarsCV", "Lasso", "LassoCV", "LassoLars", "LassoLarsCV"),
    *("LassoLarsIC", "LinearDiscriminantAnalysis", "LinearRegression", "LinearSVC", "LinearSVR"),
    *("LogisticRegression", "LogisticRegressionCV", "MLPClassifier", "MLPRegressor"),
    *("MultiTaskElasticNet", "MultiTaskElasticNetCV", "MultiTaskLasso", "MultiTaskLassoCV"),
    *("OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV", "PassiveAggressiveClassifier"),
    *("PassiveAggressiveRegressor", "Perceptron", "PLSRegression", "PoissonRegressor"),
    *("QuantileRegressor", "Ridge", "RidgeClassifier", "RidgeClassifierCV", "RidgeCV"),
    *("SGDClassifier", "SGDRegressor", "TheilSenRegressor", "TweedieRegressor"),
    *("GaussianRandomProjection", "IncrementalPCA", "PCA", "TruncatedSVD"),
    *("GridSearchCV", "MultiOutputRegressor", "OneVsRestClassifier"),
    *("RANSACRegressor", "StackingClassifier", "StackingRegressor", "VotingRegressor"),
}
_SELECTORS = {
    *("GenericUnivariateSelect", "RFE", "RFECV", "SelectFdr", "SelectFpr", "SelectFromModel"),
    *("SelectFwe", "SelectKBest", "SelectPercentile", "VarianceThreshold"),
}
# The settings that may differ from their defaults. One that a later release adds may not.
_FREE = {
    "Binarizer": "threshold",
    "ColumnTransformer": "transformers remainder sparse_threshold force_int_remainder_cols",
    "FeatureUnion": "transformer_list",
    "FunctionTransformer": "accept_sparse check_inverse feature_names_out validate",
    "MaxAbsScaler": "",
    "MinMaxScaler": "clip feature_range",
    "Normalizer": "norm",
    "OneHotEncoder": "categories drop dtype feature_name_combiner handle_unknown sparse_output",
    "OrdinalEncoder": "categories dtype encoded_missing_value handle_unknown unknown_value",
    "Pipeline": "steps memory transform_input",
    "PolynomialFeatures": "degree include_bias interaction_only order",
    "RobustScaler": "quantile_range unit_variance with_centering with_scaling",
    "SimpleImputer": "fill_value keep_empty_features missing_values strategy",
    "StandardScaler": "with_mean with_std",
}
_ALWAYS_FREE = {"copy", "n_jobs", "verbose", "verbose_feature_names_out"}
_ONLY = {
    "MLPRegressor": ("loss", {"squared_error"}),
    "Normalizer": ("norm", {"l1", "l2"}),  # ONNX's "max" does not take absolute values
    "SGDClassifier": ("loss", {"hinge", "log_loss", "perceptron", "squared_hinge"}),
    "StackingClassifier": ("stack_method", {"auto", "decision_function", "predict_proba"}),
}
_JUMPING = {"Binarizer", "OneHotEncoder", "OrdinalEncoder"}
_UNROUNDED = {*_JUMPING, *_SELECTORS, "FunctionTransformer", "SimpleImputer"}


def require_faithful(estimator: Any) -> None:
    _rounding_after(estimator, None)


def _rounding_after(estimator: Any, rounding: str | None) -> str | None:
    """`rounding` names an earlier step whose results the export rounds, if there is one."""
    if estimator is None or isinstance(estimator, str):  # "drop" or "passthrough"
        return rounding
    name = type(estimator).__name__
    _require_known(estimator, name)
    if name == "Pipeline":
        for _, step in estimator.steps:
            rounding = _rounding_after(step, rounding)
        return rounding
    if name in _UNROUNDED:
        _require_fixed_jump(estimator, name, rounding)
        return rounding
    after = [_rounding_after(part, rounding) for part in _parts(estimator, name)]
    if name in ("ColumnTransformer", "FeatureUnion"):
        return next(filter(None, after), None)
    _rounding_after(getattr(estimator, "final_estimator_", None), name)
    return name


def _parts(estimator: Any, name: str) -> Iterable[Any]:
    """The fitted estimators that get this one's input."""
    match name:
        case "ColumnTransformer":
            return [part for _, part, _ in estimator.transformers_]
        case "FeatureUnion":
            return [part for _, part in estimator.transformer_list]
        case "GridSearchCV":
            return [estimator.best_estimator_]
        case "RANSACRegressor":
            return [estimator.estimator_]
    return list(getattr(estimator, "estimators_", ()))


def _require_known(estimator: Any, name: str) -> None:
    is_own = type(estimator).__module__.startswith("sklearn.")
    if not is_own or name not in {*_FITTED, *_SELECTORS, *_FREE}:
        raise InputError(
            f"a {name} is not among the estimators that netproof reads, which are linear models "
            f"and multi-layer perceptrons after scalers and encoders; {_INSTEAD}"
        )
    settings, refused = estimator.get_params(deep=False), []
    if name in _FREE:
        defaults = inspect.signature(type(estimator)).parameters
        fixed = settings.keys() - _FREE[name].split() - _ALWAYS_FREE
        refused = [key for key in sorted(fixed) if settings[key] != defaults[key].default]
    if name in _ONLY:
        key, allowed = _ONLY[name]
        refused += [key] * (key in settings and settings[key] not in allowed)
    if refused:
        raise InputError(
            f"skl2onnx is not known to export {name}({refused[0]}={settings[refused[0]]!r}) "
            f"faithfully; fit it without that setting, or {_INSTEAD}"
        )


def _require_fixed_jump(estimator: Any, name: str, rounding: str | None) -> None:
    """However little a jump moves, the outputs between its two places are far apart."""
    marker = getattr(estimator, "missing_values", None)
    is_marked = isinstance(marker, int | float | np.number) and not np.isnan(marker)
    if rounding and (name in _JUMPING or is_marked):
        raise InputError(
            f"the {name} jumps at values that the {rounding} before it computes, and the export "
            f"rounds those to float32, which moves the jump; apply the {name} to the columns "
            "themselves"
        )
    if is_marked and not float(estimator.missing_values).is_integer():
        raise InputError(f"the export moves the {name}'s missing value {marker}; use NaN for it")
    if name == "Binarizer":
        threshold = np.asarray(estimator.threshold).item()
        if (rounded := float(np.float32(threshold))) != threshold:
            raise InputError(
                f"the export rounds the Binarizer's threshold {threshold!r} to float32, which "
                f"moves the jump; use one that float32 holds, such as {rounded!r}"
            )
