import time

from halocline.stages import Job
from halocline_services.host import jobs
from halocline_services.host.jobs import JobRunner


def next_done(runner, *, overloaded):
    while not (done := next(runner.collect(overloaded=overloaded), None)):
        time.sleep(0.001)
    return done[0]


def test_under_overload_only_jobs_that_give_way_are_put_off(monkeypatch):
    monkeypatch.setattr(jobs, "OVERLOAD_JOB_EVERY_S", 3600)
    runner = JobRunner()
    for sensor in "abc":
        runner.add(sensor, Job("learn_filter", int, gives_way=True))
    runner.add("d", Job("locate", int))
    assert [next_done(runner, overloaded=True) for _ in range(2)] == ["d", "a"]
    assert not list(runner.collect(overloaded=True))
    runner.add("e", Job("locate", int))
    assert next_done(runner, overloaded=True) == "e"
    assert [next_done(runner, overloaded=False) for _ in range(2)] == ["b", "c"]
    assert not runner.busy
    runner.close()
