"""The saved form of a model, which files and pickles share: plain values under stable keys, and a version.

Each family of models maps its attributes to those keys in its own `schema.py`. So renaming code changes no file, and
changing a key needs a new version in `migrations.py`.
"""

from .estimator import SavedEstimator
from .records import Converted, Field, Fields, ListOf, Loading, ModelSchema, OneOf, Record
