"""Commands: city."""

import typer

app = typer.Typer()
