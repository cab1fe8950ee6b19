"""A propeller's rhythm in its own noise: the `demon` spectrum, and the shaft and blade rates in it."""
