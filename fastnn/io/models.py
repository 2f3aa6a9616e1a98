"""Every model that can be saved, by its public name."""

from ..constructive.cascade import CascadeClassifier, CascadeRegressor
from ..constructive.upstart import UpstartClassifier
from ..forecast.forecaster import MLPForecaster
from ..hopfield.box import BrainStateInABox
from ..hopfield.dense import DenseHopfield
from ..hopfield.memory import Hopfield
from ..masks.classifier import LPMaskClassifier
from ..mlp.classifier import MLPClassifier
from ..mlp.regressor import MLPRegressor
from ..model_selection.pruning import PrunedMLP
from ..model_selection.search import NetworkSearch
from ..model_selection.series_search import ForecasterSearch
from ..schema import SavedEstimator
from ..som.classifier import SOMClassifier
from ..som.map import SOM

MODELS: dict[str, type[SavedEstimator]] = {
    model.__name__: model
    for model in (
        SOM,
        SOMClassifier,
        Hopfield,
        DenseHopfield,
        BrainStateInABox,
        MLPClassifier,
        MLPRegressor,
        MLPForecaster,
        LPMaskClassifier,
        NetworkSearch,
        PrunedMLP,
        ForecasterSearch,
        CascadeClassifier,
        CascadeRegressor,
        UpstartClassifier,
    )
}


def is_model(value: object) -> bool:
    """A subclass is not one: a file could not bring it back."""
    return MODELS.get(type(value).__name__) is type(value)
