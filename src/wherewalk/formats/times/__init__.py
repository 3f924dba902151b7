"""Times, however they are spelled and over however many columns."""
