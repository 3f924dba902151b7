"""The version, written here once: looking it up in the installed metadata would slow every start."""

VERSION = "0.1.0"
