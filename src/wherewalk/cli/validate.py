"""Commands: validate."""

import typer

app = typer.Typer()
