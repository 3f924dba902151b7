"""Commands: network."""

import typer

app = typer.Typer()
