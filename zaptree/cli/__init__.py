"""The `zaptree` command. Each command imports its work when it runs, so that --help is quick."""

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.callback()
def main() -> None:
    """Predict counts with many zeros."""


@app.command()
def demo() -> None:
    """Fit and score the hurdle forest beside scikit-learn's random forest."""
    from zaptree.cli._demo import run_demo

    run_demo()
