"""Prepares a feed: `channel_health` judges channels, `concealment` bridges losses, `fir` filters."""
