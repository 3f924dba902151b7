"""Any table: opening it, finding its columns, and typing them."""
