from .hopfield.memory import Hopfield as Hopfield
from .mlp.classifier import MLPClassifier as MLPClassifier
from .mlp.regressor import MLPRegressor as MLPRegressor
from .som.classifier import SOMClassifier as SOMClassifier
from .som.map import SOM as SOM
