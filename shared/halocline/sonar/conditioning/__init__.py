"""Makes a feed fit to analyse, whatever the scale of its samples.

`channel_health` finds dead, stuck and clipping channels, `concealment` bridges short losses, and `fir` runs
one filter on many channels.
"""
