"""The two papers' studies, and one that goes past them (docs/reproductions.md)."""
