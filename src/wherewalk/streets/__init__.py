"""Real streets: their networks, shortest paths on them, and movement that keeps to them."""
