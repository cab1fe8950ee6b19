import pyais
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline.site.ais import AisDecoder, AisReport, ais_sentences, checksum

NAME = pyais.encode_dict({"type": 5, "mmsi": 7, "shipname": "<B>=A,B*", "to_bow": 60, "to_stern": 20})


def test_real_sentences_give_what_pyais_reads_in_them_and_the_empty_ones_are_counted(shared_data):
    decoder, positions, empty = AisDecoder(), 0, 0
    for line in (shared_data / "ais" / "sentences.nmea").read_text().splitlines():
        report, fields = decoder.push(0.0, line), line.split(",")
        empty += len(fields) > 5 and not fields[5]
        if report and report.latitude_deg is not None and fields[1] == "1":
            message, positions = pyais.decode(line), positions + 1
            assert (report.mmsi, report.latitude_deg, report.longitude_deg) == (
                message.mmsi,
                message.lat,
                message.lon,
            )
    assert positions > 700
    assert 0 < empty <= decoder.bad < empty + 30


def test_a_name_in_two_parts_stays_text_and_half_of_one_is_dropped():
    decoder = AisDecoder()
    reports = [decoder.push(0.0, line) for line in (NAME[1], NAME[0], *NAME)]
    assert reports == [None, None, None, AisReport(0.0, 7, name="<B>=A,B*", length_m=80)]
    assert decoder.bad == 2


@pytest.mark.parametrize(
    ("line", "bad"),
    [
        ("!AIVDM,1,1,,A,14S:lr02j>1Tv?LDi:;5:D8F0H6L,0*78", 1),
        ("!AIVDM,1,1,,A,14S:lr02j>1Tv?LDi:;5:D8F0H6L,0", 1),
        (f"!AIVDM,1,1,,A,14S:lr02j,0*{checksum('AIVDM,1,1,,A,14S:lr02j,0')}", 1),
        ("!AIVDM," + "1," * 5000, 1),
        ("$GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W*6A", 0),
        ("  \r", 0),
    ],
)
def test_a_line_that_is_no_good_ais_gives_no_report(line, bad):
    decoder = AisDecoder()
    assert (decoder.push(0.0, line), decoder.bad) == (None, bad)


def test_values_that_stand_for_unknown_are_none():
    (line,) = pyais.encode_dict({"type": 1, "mmsi": 7, "lat": 91, "lon": 181})
    assert AisDecoder().push(0.0, line) == AisReport(0.0, 7)
    report = AisReport(5.0, 7, -33.5, -70.25)
    assert AisDecoder().push(5.0, *ais_sentences(report)) == report


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.sampled_from(["1,1,", "2,1,3", "2,2,3", "0,0,", "9,,x"]),
    st.text("0123589:;<=>?@ABCHKW`abw~é", max_size=80),
)
def test_any_payload_with_a_right_checksum_gives_a_possible_report_or_none(parts, payload):
    body = f"AIVDM,{parts},A,{payload},0"
    report = AisDecoder().push(0.0, f"!{body}*{checksum(body)}")
    assert report is None or (abs(report.latitude_deg or 0) <= 90 and abs(report.longitude_deg or 0) <= 180)
