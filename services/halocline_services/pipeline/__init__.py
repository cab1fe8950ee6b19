"""How stages are found and joined, live and offline alike."""
