"""The MQTT broker that `halocline up` runs when no other is given."""
