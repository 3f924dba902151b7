"""Finding contacts, between tracks or in shared cells."""
