"""One client's subscriptions, by the rules of MQTT 3.1.1 and the `$share/<group>/<filter>` of MQTT 5."""

import re
from typing import Any

from paho.mqtt.matcher import MQTTMatcher

MAX_SUBSCRIPTIONS = 2048
SHARED = "$share/"
_LEVELS = r"(?:(?:\+|[^/+#\0]*)/)*(?:\+|#|[^/+#\0]*)"
_FILTER = re.compile(rf"(?:\$share/[^/+#]+/|(?!\$share/))(?P<topics>(?=.){_LEVELS})", re.DOTALL)


class Filters:
    def __init__(self) -> None:
        self._matcher: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._by_topics: dict[str, dict[str, int]] = {}
        self._count = 0

    def add(self, subscription: str, qos: int) -> bool:
        """False if it is malformed, or one too many. Subscribing again replaces the earlier subscription."""
        if not (parts := _FILTER.fullmatch(subscription)):
            return False
        self.remove(subscription)
        if self._count >= MAX_SUBSCRIPTIONS:
            return False
        self._matcher[parts["topics"]] = alike = self._by_topics.setdefault(parts["topics"], {})
        alike[subscription] = qos
        self._count += 1
        return True

    def remove(self, subscription: str) -> None:
        parts = _FILTER.fullmatch(subscription)
        if parts and subscription in (alike := self._by_topics.get(parts["topics"], {})):
            del alike[subscription]
            self._count -= 1
            if not alike:
                del self._by_topics[parts["topics"]], self._matcher[parts["topics"]]

    def matching(self, topic: str) -> dict[str, int]:
        """Each subscription that the topic matches, with its QoS."""
        return {name: qos for alike in self._matcher.iter_match(topic) for name, qos in alike.items()}
