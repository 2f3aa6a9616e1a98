"""The stable keys of a saved search or pruned MLP."""

from sklearn.base import BaseEstimator

from ..data.schema import COLUMN_FIELDS, check_columns
from ..schema import ModelSchema
from ..schema.checks import check_array, check_model, require


def _check_chosen_network(model: BaseEstimator) -> None:
    check_model("best_estimator_", model.best_estimator_, "MLPClassifier", "MLPRegressor")
    check_array("support_", model.support_, (None,), bool)
    check_columns(model, len(model.support_))
    require(model.support_.sum() == model.best_estimator_.n_features_in_, "support_")


def _check_forecaster_search(model: BaseEstimator) -> None:
    check_model("best_estimator_", model.best_estimator_, "MLPForecaster")


_RESULTS = {
    "results": "results_",
    "threshold": "threshold_",
    "best_index": "best_index_",
    "best_params": "best_params_",
    "best_estimator": "best_estimator_",
}
_CHOSEN_NETWORK = COLUMN_FIELDS | {
    "best_estimator": "best_estimator_",
    "support": "support_",
    "columns": "columns_",
    "n_parameters": "n_parameters_",
}

NETWORK_SEARCH = ModelSchema("NetworkSearch", _CHOSEN_NETWORK | _RESULTS, _check_chosen_network)
PRUNED_MLP = ModelSchema("PrunedMLP", _CHOSEN_NETWORK | {"history": "history_"}, _check_chosen_network)
FORECASTER_SEARCH = ModelSchema("ForecasterSearch", _RESULTS, _check_forecaster_search)
