"""What travels over MQTT, and the connections that carry it.

For users' programs: `publisher.Publisher` sends a feed, `alarm_client.AlarmClient` follows alarms and submits
detections, and `broker.Broker` holds an address and a login.

For the services: `topics` names the topics, and `connection` carries the messages. Those are defined by
subject, on the base in `message`: `feeds` come in, `ingested` and `findings` pass between stages, and
`alarm_events` go out. `details` is the base of the kinds of alarm.
"""
