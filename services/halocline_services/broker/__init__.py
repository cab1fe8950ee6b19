"""The MQTT broker that `halocline up` runs when no other is given.

`embedded.serve` runs it, and `filters` matches topics to subscriptions.
"""
