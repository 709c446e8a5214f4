"""Read genotypes, phenotypes and kinship from files, DataFrames and arrays."""

from zaptree.genomics.readers._genotypes import read_genotypes
from zaptree.genomics.readers._kinship import read_kinship
from zaptree.genomics.readers._phenotypes import read_phenotypes

__all__ = ["read_genotypes", "read_kinship", "read_phenotypes"]
