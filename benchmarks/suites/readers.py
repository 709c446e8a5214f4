"""Reading genotypes."""

from pathlib import Path

from benchmarks.readers import write_csv, write_vcf
from zaptree.genomics import read_genotypes


class ReadGenotypes:
    params = ("panel.csv", "panel.vcf.gz")
    param_names = ("file",)

    def setup_cache(self) -> None:
        write_csv(Path("panel.csv"), 500, 20_000)
        write_vcf(Path("panel.vcf.gz"), 500, 20_000)

    def time_read(self, file: str) -> None:
        read_genotypes(file)

    def peakmem_read(self, file: str) -> None:
        read_genotypes(file)
