"""Many walkers at once, as a network sees them, and fitting places so that they meet as real ones did."""
