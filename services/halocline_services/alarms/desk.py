"""Answers the gateway's questions about alarms, and carries out operators' commands."""

from halocline.packing import State
from halocline.wire.alarm_search import AlarmSearch
from halocline.wire.queries import Answer, Query
from halocline_services.alarms.alarm import Alarm
from halocline_services.alarms.book import AlarmBook, NotAllowedError
from halocline_services.alarms.evidence import EvidenceStore
from halocline_services.alarms.history import History

MAX_PAGE = 10_000
LAST_CLEARED = 12
KEYS_KEPT = 16  # for each alarm


class Desk:
    def __init__(self, book: AlarmBook, history: History, evidence: EvidenceStore) -> None:
        self._book = book
        self._history = history
        self._evidence = evidence

    def answer(self, query: Query, now: float) -> Answer:
        """To be sent only after the book's next commit."""
        given = query.parameters
        limit = min(given.get("limit") or 1000, MAX_PAGE)
        match query.name:
            case "events":
                after, pruned = given.get("after", 0), self._history.mark("pruned")
                if 0 < after < pruned:
                    return query.refuse(410, f"the events up to sequence {pruned} are past retention")
                return query.answer({"events": self._history.events(after, limit, given.get("sensor"))})
            case "log":
                return query.answer(self._history.log().model_dump())
            case "history":
                alarms = self._history.alarms(limit, AlarmSearch.model_validate(given), given.get("before"))
                return query.answer({"alarms": [self._with_evidence(alarm) for alarm in alarms]})
            case "summary":
                return query.answer(self._summary())
            case "acknowledge_many":
                known = list(filter(None, map(self._book.find, dict.fromkeys(given["ids"]))))
                for alarm in known:
                    self._obey_once(query, alarm, now)
                return query.answer({"acknowledged": [alarm.id for alarm in known]})
            case "retire":
                self._book.retire(given["sensor"], now)
                return query.answer({})
        try:
            return self._about_one_alarm(query, now)
        except NotAllowedError as error:
            return query.refuse(409, str(error))

    def _about_one_alarm(self, query: Query, now: float) -> Answer:
        alarm = self._book.find(query.parameters["id"])
        if alarm is None:
            return query.refuse(404, "no such alarm")
        match query.name:
            case "evidence" if self._evidence.holds(alarm.id):
                return query.answer(self._evidence.read(alarm.id))
            case "evidence":
                return query.refuse(404, "this alarm has no evidence, or it gave way to newer evidence")
            case "acknowledge" | "shelve" | "unshelve" | "note":
                self._obey_once(query, alarm, now)
        return query.answer(self._with_evidence(self._history.newest_event(alarm)))

    def _obey_once(self, command: Query, alarm: Alarm, now: float) -> None:
        """The key is stored with the event that the command causes."""
        given, earlier = command.parameters, alarm.command_keys
        if key := given.get("key"):
            if key in earlier:
                return
            alarm.command_keys = [*earlier, key][-KEYS_KEPT:]
        try:
            match command.name:
                case "acknowledge" | "acknowledge_many":
                    self._book.acknowledge(alarm, now)
                case "shelve":
                    self._book.shelve(alarm, given["seconds"], now)
                case "unshelve":
                    self._book.unshelve(alarm, now)
                case "note":
                    self._book.note(alarm, given["text"], now)
        except NotAllowedError:
            alarm.command_keys = earlier
            raise

    def _summary(self) -> State:
        return {
            "sensors": self._history.sensors(),
            "kinds": sorted(self._history.index.kinds),
            "missed": self._history.index.missed(),
            "last_cleared": self._history.last_cleared(LAST_CLEARED),
            "newest_sequence": self._history.mark("sequence"),
        }

    def _with_evidence(self, event: State) -> State:
        return event | {"has_evidence": self._evidence.holds(event["id"])}
