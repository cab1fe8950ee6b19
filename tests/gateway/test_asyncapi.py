import re

from halocline_services.gateway.asyncapi import asyncapi_document
from tests.rig import wait_until


def test_each_channel_that_is_heard_is_sent_at_the_qos_that_is_stated(site):
    document = asyncapi_document()
    heard = site.rig.subscribe(
        "halocline/alarms/stated", "halocline/state/stated/#", "halocline/state/system/#"
    )
    site.raise_alarm("stated")
    for name, channel in document["channels"].items():
        topic = re.compile(re.sub(r"\{\w+\}", "[^/]+", channel["address"]))
        if name in ("alarms", "ActiveAlarms", "ServiceStatus"):
            sent = wait_until(
                lambda topic=topic: {one.qos for one in heard.messages if topic.fullmatch(one.topic)}
            )
            assert sent == {document["operations"][name]["bindings"]["mqtt"]["qos"]}
