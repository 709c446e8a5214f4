from . import datasets as datasets
from ._indexed import IndexedMatrix as IndexedMatrix
