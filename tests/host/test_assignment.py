from hypothesis import given
from hypothesis import strategies as st

from halocline_services.host.assignment import assignments
from halocline_services.pipeline.registry import runnable
from halocline_services.settings import Settings


def test_a_whole_chain_takes_only_raw_frames_from_the_broker():
    assert assignments(runnable(), Settings())[0].subscriptions(bulk=True) == [
        "halocline/sonar/+/raw",
        "halocline/em/+/raw",
    ]


@given(st.sets(st.from_regex(r"[a-z]{1,5}", fullmatch=True), min_size=1), st.integers(1, 7))
def test_shards_split_the_sensors_evenly_and_hear_only_their_own(sensors, count):
    settings = Settings(sensors={sensor: {} for sensor in sensors})
    shards = [assignments(runnable(), settings, (index, count))[0] for index in range(count)]
    heard = [{topic.split("/")[2] for topic in shard.subscriptions(bulk=True)} for shard in shards]
    assert sorted(sensor for share in heard for sensor in share) == sorted(sensors)
    assert max(map(len, heard)) - min(map(len, heard)) <= 1
