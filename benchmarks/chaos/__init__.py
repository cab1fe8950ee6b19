"""Kills processes, steps clocks, doubles streams and stalls the webhook under a live feed, and audits it.

python -m benchmarks.chaos [--kills 100] [--layout up|services] [--broker mosquitto|embedded]
"""
