"""From a walk to tracks."""
