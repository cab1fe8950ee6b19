"""The rhythm that a propeller gives to its own noise.

`demon` computes the envelope's spectrum. `rates.PropellerRates` reads shaft and blade rates from it.
"""
