import pytest

from halocline.errors import InputError
from halocline.files.ais_log import AisLog

SENTENCE = "!AIVDM,1,1,,A,14S:lr02j>1Tv?LDi:;5:D8F0H6L,0*79"
TIME = 1714564800.0  # 2024-05-01T12:00:00Z
TABLE = "MMSI,BaseDateTime,LAT,LON,SOG,COG,VesselName,Length\n"


def log_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "ais.txt").write_text(text, encoding)
    return AisLog([tmp_path / "ais.txt"])


@pytest.mark.parametrize(
    "line",
    [
        f"\\s:pier,c:{TIME:.0f}*00\\{SENTENCE}",
        f"\\c:{TIME:.0f}000*00\\{SENTENCE}",
        f"{TIME} {SENTENCE}",
        f"{TIME:.0f},{SENTENCE}",
        f"{SENTENCE},r3669961,{TIME:.0f}",
        f"2024-05-01T12:00:00Z\t{SENTENCE}",
        f"[2024-05-01 14:00:00+02:00] {SENTENCE}",
        f'"2024/05/01 12:00:00","{SENTENCE}"',
    ],
)
def test_the_time_is_read_wherever_loggers_put_it(tmp_path, line):
    (report,) = log_of(tmp_path, f"\ufeff\r\n{line}\r\n").until(TIME)
    assert report[:2] == (TIME, 305313000)


def test_a_table_in_any_order_gives_reports_in_time_and_counts_its_bad_rows(tmp_path):
    rows = [
        '7,2024-05-01T12:01:00,59.1,3.1,102.3,360,"=HYPERLINK(""x"")",',
        "7,2024-05-01T12:00:00,59.0,3.0,9.7,-50.6,,80",
        "8,2024-05-01T12:00:30,91,181,0,0,,",
    ]
    log = log_of(tmp_path, TABLE + "\n".join(rows))
    assert log.until(TIME) == [
        (TIME, 7, 59.0, 3.0, 9.7, pytest.approx(359.0), None, 80),
        (TIME + 60, 7, 59.1, 3.1, None, None, '=HYPERLINK("x")', None),
    ]
    assert log.notes == ["ais.txt: 1 AIS lines could not be read, and were dropped"]


def test_a_table_as_a_european_spreadsheet_saves_it_is_the_same(tmp_path):
    log = log_of(
        tmp_path, "AIS export\n\nmmsi;Base Date Time;Latitude;Longitude\n7;2024-05-01 12:00:00;59,25;3,5\n"
    )
    assert [report[:4] for report in log.until(TIME)] == [(TIME, 7, 59.25, 3.5)]


@pytest.mark.parametrize("time", ["45413.5", "2024/05/01 12:00:00", "1714564800", "1714564800000"])
def test_a_tables_time_is_read_as_spreadsheets_and_databases_write_it(tmp_path, time):
    assert log_of(tmp_path, f"{TABLE}7,{time},59,3,,,,").until(TIME)[0].time == TIME


def test_a_log_from_another_time_says_so(tmp_path):
    log = log_of(tmp_path, f"{TIME} {SENTENCE}")
    assert (log.until(TIME + 86400), log.notes) == (
        [],
        ["ais.txt has no AIS from the time of the recordings"],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SENTENCE, "have no times"),
        (f"{TIME} {SENTENCE[:-1]}0", "no AIS report can be read"),
        ("MMSI,LAT,LON\n7,59,3", "basedatetime"),
        (TABLE + "7,01/05/2024 12:00,59,3,,,,", "should look like 2024-05-01"),
        (TABLE + "7,20240501,59,3,,,,", "or be Unix seconds"),
    ],
)
def test_a_log_that_cannot_be_used_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        log_of(tmp_path, text)
