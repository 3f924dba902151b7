"""Statistics that know nothing of cities: counts, distributions, tails and the earth mover's distance."""
