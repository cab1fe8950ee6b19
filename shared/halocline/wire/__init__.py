"""What travels over MQTT, and the connections that carry it."""
