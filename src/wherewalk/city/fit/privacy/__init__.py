"""How much privacy a fit spends, and the one door through which it learns."""
