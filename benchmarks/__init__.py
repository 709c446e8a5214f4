"""Benchmarks: asv suites, and scripts that measure zaptree beside its peers."""
