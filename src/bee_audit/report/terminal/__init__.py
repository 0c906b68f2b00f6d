"""Terminal rendering with Rich."""
