"""What is measured of real and of simulated people alike, a fortnight at a time."""
