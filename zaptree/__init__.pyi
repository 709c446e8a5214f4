from . import datasets as datasets
from ._indexed import IndexedMatrix as IndexedMatrix
from .ensemble import BinaryForestClassifier as BinaryForestClassifier
from .ensemble import HurdleForestRegressor as HurdleForestRegressor
from .ensemble import TruncatedPoissonForestRegressor as TruncatedPoissonForestRegressor
