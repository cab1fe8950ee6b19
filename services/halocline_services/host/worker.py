"""A process that runs the chains of some sensors. Its host does all the talking to the broker."""

import ctypes
import os
import select
import socket
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import cast

from halocline.packing import pack, unpack
from halocline.stages import Arrival, Checkpoint, Job, Tick
from halocline.wire.connection import Packet
from halocline.wire.findings import Retirement
from halocline.wire.message import Message
from halocline.wire.status import HEARTBEAT_S
from halocline.wire.topics import RAW, SensorKind, Topic
from halocline_services.host import link
from halocline_services.host.assignment import DATA_CHANNELS, Assignment, DataReceipts
from halocline_services.host.handover import Handover
from halocline_services.host.jobs import JobRunner
from halocline_services.host.live_chain import LiveChain, ServiceCounters
from halocline_services.host.process import collect_garbage_rarely
from halocline_services.host.session_chain import SessionChain
from halocline_services.host.watchdog import Watchdog
from halocline_services.pipeline.chain import Step
from halocline_services.pipeline.registry import message_types
from halocline_services.settings import Settings

# A worker is behind if it has not caught up for the first of these times, and its input waits for the second.
# A burst from sensors that all send at the same moment is over sooner.
OVERLOADED_AFTER_S, OVERLOAD_WAIT_S = 1.0, 0.2
OVERLOAD_MAP_UPDATES_PER_S = 5  # over all of a worker's sensors: a few per cent of a core
# So many sensors go through the stages together. One with larger frames would lose its data from the cache.
MOST_ABREAST, ABREAST_FRAME_BYTES = 8, 2**15
TRIM_EVERY_S = 20.0  # with up to four sensors; more of them use freed memory again, and it takes longer
_POLL_S = 0.2
_POLL_FOR_JOBS_S = 0.01
_MESSAGE_TYPES = message_types() | {DataReceipts.CHANNEL: DataReceipts}


class Worker:
    def __init__(self, host: socket.socket, assignment: Assignment, settings: Settings) -> None:
        self._host = host
        self._assignment = assignment
        self._settings = settings
        self._chains: dict[str, LiveChain] = {}
        self._handovers: dict[str, Handover] = {}
        self._counters = {service: ServiceCounters() for service in assignment.services}
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._jobs: JobRunner[tuple[LiveChain, str]] = JobRunner()
        self._abreast: dict[LiveChain, tuple[Step, Iterator[Step]]] = {}
        """Chains whose frame has been through its first stage, with their next step and the later ones."""
        self._lag_s = 0.0
        self._caught_up_at, self._overloaded = time.monotonic(), False
        self._watchdog = Watchdog()
        self._hung_up = False

    def run(self) -> None:
        """Until the host hangs up."""
        report_at = trim_at = 0.0
        inflow = link.Inflow(self._host)
        with suppress(EOFError, ConnectionError):
            while not self._hung_up:
                if time.monotonic() >= report_at:
                    report_at = time.monotonic() + HEARTBEAT_S
                    self._report()
                if time.monotonic() >= trim_at:
                    trim_at = time.monotonic() + TRIM_EVERY_S * max(len(self._chains) / 4, 1)
                    _return_free_memory()
                self._collect_jobs()
                if envelope := next(inflow.envelopes(), None):
                    self._handle(envelope)
                elif self._has_input(0):
                    inflow.fill()
                elif self._abreast:
                    self._finish_frames()
                else:
                    self._has_input(_POLL_FOR_JOBS_S if self._jobs.busy else _POLL_S)
                    if inflow.is_empty:
                        self._caught_up_at, self._overloaded = time.monotonic(), False
        self._finish_frames()  # or the checkpoints would pass over sound that no detector has heard
        self._jobs.close()
        for chain in self._chains.values():
            chain.checkpoint_changes(all_now=True)
        self._writer.shutdown()

    def _has_input(self, within_s: float) -> bool:
        return bool(select.select([self._host], [], [], within_s)[0])

    def _handle(self, envelope: link.Envelope) -> None:
        area, sensor, channel = Topic.parse(envelope.packet.topic)
        sensor = self._assignment.owner(sensor)
        if sensor not in self._chains:
            self._admit(sensor)
        chain, handover = self._chains[sensor], self._handovers[sensor]
        if chain in self._abreast or len(self._abreast) >= MOST_ABREAST:
            self._finish_frames()
        if channel == link.TICK:
            self._send(handover.tick(envelope.seconds), bulk=True)
            tick = Tick(envelope.seconds, time.time(), handover.unjudged)
            self._pass_on(chain, chain.deliver_to(filter(chain.has_started, chain.services), tick))
            self._send(handover.receipts(), bulk=False)
            chain.neighbours = len(self._chains)
            chain.checkpoint_changes()
        elif channel == Retirement.CHANNEL:
            del self._handovers[sensor]
            self._chains.pop(sensor).delete_checkpoints()
        elif channel != link.WAKE:
            waited_s = time.monotonic() - envelope.seconds
            self._lag_s = max(self._lag_s, waited_s)
            behind_s = time.monotonic() - min(self._caught_up_at, envelope.seconds)
            self._overloaded = behind_s > OVERLOADED_AFTER_S and waited_s > OVERLOAD_WAIT_S
            chain.map_interval_s = self._overloaded * len(self._chains) / OVERLOAD_MAP_UPDATES_PER_S
            if channel == RAW:
                kind, payload = cast(SensorKind, area), envelope.packet.payload
                arrival = Arrival(kind, payload, time.time(), waited_s, handover.unjudged)
                steps = chain.steps(chain.listeners(channel), arrival)
                self._advance(chain, next(steps, iter(())), steps)
                if len(payload) > ABREAST_FRAME_BYTES:
                    self._finish_frames()
                return
            for message in self._decode(chain, channel, envelope.packet):
                if isinstance(message, DataReceipts):
                    self._send(handover.hear(message), bulk=True)
                else:
                    self._pass_on(chain, chain.deliver(channel, message))
            if channel in self._assignment.judged_here:
                self._send(handover.receipts(), bulk=False)

    def _advance(self, chain: LiveChain, step: Step, later: Iterator[Step]) -> None:
        self._pass_on(chain, step)
        if following := next(later, None):
            self._abreast[chain] = following, later

    def _finish_frames(self) -> None:
        """A stage runs faster for several sensors in a row, and every alarm then comes before any map."""
        while self._abreast:
            abreast, self._abreast = self._abreast, {}
            for chain, steps in abreast.items():
                self._advance(chain, *steps)

    def _admit(self, sensor: str) -> None:
        chain = SessionChain(sensor, self._assignment, self._settings, self._counters, self._writer)
        self._chains[sensor], self._handovers[sensor] = chain, Handover(sensor, self._assignment)
        self._send(chain.kept_pictures(), bulk=True)

    def _decode(self, chain: LiveChain, channel: str, packet: Packet) -> list[Message]:
        try:
            handover = self._handovers[chain.context.sensor]
            in_order, lost = handover.receive(channel, unpack(packet.payload), len(packet.payload))
            chain.count_losses(channel, lost)
            message = _MESSAGE_TYPES.get(channel) or _MESSAGE_TYPES[channel.partition("/")[0]]
            return [message.model_validate(fields) for fields in in_order if "unavailable" not in fields]
        except (ValueError, TypeError, KeyError) as error:
            for counters in self._counters.values():
                counters.notices.add("malformed", f"dropped a message on {packet.topic}: {error!r:.200}")
            return []

    def _pass_on(self, chain: LiveChain, outputs: Step) -> None:
        for service, output in outputs:
            if isinstance(output, Checkpoint):
                chain.checkpoint(service)
            elif isinstance(output, Job):
                self._jobs.add((chain, service), output)
            elif not isinstance(output, Message) or self._assignment.stays_in_memory(output.channel):
                continue
            elif output.channel in DATA_CHANNELS:
                self._send(self._handovers[chain.context.sensor].send(output, len(self._chains)), bulk=True)
            else:
                self._send([Packet.of(output)], bulk=output.BULK)

    def _send(self, packets: Iterable[Packet], *, bulk: bool) -> None:
        try:
            for packet in packets:
                link.send(self._host, link.Envelope(packet, bulk=bulk))
        except ConnectionError:
            self._hung_up = True

    def _collect_jobs(self) -> None:
        for (chain, service), done in self._jobs.collect(overloaded=self._overloaded):
            if chain in self._abreast:
                self._finish_frames()
            if self._chains.get(chain.context.sensor) is chain:
                self._pass_on(chain, chain.deliver_to([service], done))

    def _report(self) -> None:
        self._watchdog.feed()
        statuses = {
            name: counters.status(name, self._lag_s).encode() for name, counters in self._counters.items()
        }
        junk = [sensor for sensor, chain in self._chains.items() if chain.only_junk]
        link.send(self._host, link.Envelope(Packet(link.REPORT, pack({"services": statuses, "junk": junk}))))
        self._lag_s = 0.0


def _return_free_memory() -> None:
    """glibc keeps for good what a job once needed, such as the tens of megabytes of learning a filter."""
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def work(settings: Settings, host: socket.socket, assignment: Assignment) -> None:
    os.nice(3)  # the host, the alarm service and the gateway need little, but need it at once
    host.setblocking(True)
    collect_garbage_rarely()
    Worker(host, assignment, settings).run()
