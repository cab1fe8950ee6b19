"""The paper's methods, which serve the maps and never an alarm: `ica_filter` and beam `dissimilarity`."""
