"""Time the genotype readers beside numpy.loadtxt and a cyvcf2 loop, on one thread."""

import argparse
import gzip
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import print_table, timed
from zaptree.genomics import read_genotypes

CALLS = ["0/0", "0/1", "1/1", "./."]
CALLS_WITH_DEPTH = ["0/0:12,0:12:99", "0/1:5,6:11:87", "1/1:0,9:9:45", "./.:0,0:0:."]


def draw_dosages(n_lines: int, n_markers: int) -> np.ndarray:
    """Return random diploid dosages."""
    rng = np.random.default_rng(0)
    frequency = rng.uniform(0.05, 0.95, n_markers).astype(np.float32)
    shape = (n_lines, n_markers)
    return sum((rng.random(shape, np.float32) < frequency).astype(np.int8) for _ in range(2))


def write_csv(path: Path, n_lines: int, n_markers: int) -> None:
    """Write a table of 0/1/2 with the lines in rows."""
    row = np.full(2 * n_markers, ord(","), np.uint8)
    with path.open("wb") as file:
        file.write(",".join(["line", *(f"snp{j}" for j in range(n_markers))]).encode() + b"\n")
        for line, dosages in enumerate(draw_dosages(n_lines, n_markers)):
            row[1::2] = dosages + ord("0")
            file.write(b"L%d%b\n" % (line, row.tobytes()))


def write_vcf(path: Path, n_lines: int, n_markers: int, with_depth: bool = False) -> None:
    """Write a VCF in which 2% of the calls are missing. It is compressed if its name says so."""
    codes = draw_dosages(n_lines, n_markers).T
    codes[np.random.default_rng(1).random(codes.shape, np.float32) < 0.02] = 3
    calls = np.array(CALLS_WITH_DEPTH if with_depth else CALLS, object)
    keys = "GT:AD:DP:GQ" if with_depth else "GT"
    kinds = {"GT": "1,Type=String", "AD": "R,Type=Integer"}
    kinds |= dict.fromkeys(["DP", "GQ"], "1,Type=Integer")
    with gzip.open(path, "wt", 1) if path.suffix == ".gz" else path.open("w") as file:
        file.write("##fileformat=VCFv4.2\n##contig=<ID=1>\n")
        file.writelines(f'##FORMAT=<ID={k},Number={v},Description="">\n' for k, v in kinds.items())
        fixed = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
        print(fixed, *(f"L{line}" for line in range(n_lines)), sep="\t", file=file)
        for j, row in enumerate(codes, 1):
            file.write(f"1\t{j}\tsnp{j}\tA\tG\t.\t.\t.\t{keys}\t" + "\t".join(calls[row]) + "\n")


def with_loadtxt(path: Path) -> np.ndarray:
    """Read the dosages alone, told the layout and the type."""
    with path.open() as file:
        columns = range(1, file.readline().count(",") + 1)
        return np.loadtxt(file, np.int8, delimiter=",", usecols=columns)


def with_cyvcf2(path: Path) -> np.ndarray:
    """Read the dosages alone, with 3 for missing, by the quickest route: right for diploids."""
    from cyvcf2 import VCF

    return np.array([record.gt_types.astype(np.int8) for record in VCF(str(path), gts012=True)]).T


def compare(label: str, path: Path, peer: Callable[[Path], np.ndarray], repeats: int) -> dict:
    """Time both readers on one file, and check that they agree."""
    ours, genotypes = timed(lambda: read_genotypes(path), repeats)
    theirs, dosages = timed(lambda: peer(path), repeats)
    np.testing.assert_array_equal(np.nan_to_num(genotypes.values, nan=3), dosages)
    return {
        "file": label,
        "lines × markers": "{:,} × {:,}".format(*dosages.shape),
        "zaptree (s)": ours,
        "peer": peer.__name__.removeprefix("with_"),
        "peer (s)": theirs,
        "speed-up": theirs / ours,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for shape in [(500, 100_000), (5000, 5000), (200, 2000)]:
            write_csv(path := Path(folder, "a.csv"), *shape)
            rows.append(compare("CSV", path, with_loadtxt, repeats))
        for label, name, shape, with_depth in [
            ("VCF, GT", "a.vcf", (1000, 20_000), False),
            ("VCF, GT", "a.vcf", (100, 100_000), False),
            ("VCF, GT, gzip", "a.vcf.gz", (1000, 20_000), False),
            ("VCF, GT:AD:DP:GQ, gzip", "a.vcf.gz", (500, 20_000), True),
        ]:
            write_vcf(path := Path(folder, name), *shape, with_depth)
            rows.append(compare(label, path, with_cyvcf2, repeats))
    print_table(rows)


if __name__ == "__main__":
    main()
