"""Commands: walks."""

import typer

app = typer.Typer()
