"""Genomic models on a simulated trial of the size of the wheat diseases."""

from zaptree.datasets import make_trial
from zaptree.ensemble import HurdleForestRegressor
from zaptree.genomics import BlendRegressor, GBLUPRegressor, GenomicDesign, Trial, vanraden_kinship
from zaptree.model_selection import evaluate


class GenomicModels:
    def setup(self):
        simulated = make_trial(438, 10_000, 6, random_state=0)
        records = simulated.phenotypes.sample(frac=0.8, random_state=0)
        self.trial = Trial(records, simulated.markers)
        self.X, self.y = records[["line", "env"]], records["trait_1"]

    def time_kinship(self):
        vanraden_kinship(self.trial.genotypes)

    def time_gblup(self):
        GBLUPRegressor(self.trial.genotypes).fit(self.X, self.y)

    def time_gblup_with_interaction(self):
        GBLUPRegressor(self.trial.genotypes, interaction=True).fit(self.X, self.y)

    def time_blend(self):
        BlendRegressor(self.trial.genotypes, random_state=0).fit(self.X, self.y)

    def time_forest_on_markers(self):
        matrix = GenomicDesign(self.trial.genotypes, features="markers").fit_transform(self.X)
        HurdleForestRegressor(100, random_state=0).fit(matrix, self.y)

    def time_evaluate_baselines(self):
        evaluate({}, self.trial, "trait_1", progress=False)

    peakmem_forest_on_markers = time_forest_on_markers
