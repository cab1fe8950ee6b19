import numpy as np
import pytest
import soundfile

from halocline.files.opening import ReadOptions, open_inputs

TABLE = "x_m,frequency_hz,apparent_resistivity_ohm_m,phase_deg\n0,1,0.2,45\n"


def record(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.ones(1000, np.int16), 1000)
    return path


def accounts(*paths):
    feeds, sidecars = open_inputs(paths, ReadOptions())
    said = {path.name: "read" for feed in feeds for path in feed.paths} | {
        path.name: "sidecar" for path in sidecars
    }
    return said | {path.name: cause for feed in feeds for path, cause in feed.left_out.items()}


@pytest.mark.parametrize("by_glob", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "account"),
    [
        ("7001.240501120000.sud", b"x", "sidecar"),
        ("7001.240501120000.temp.csv", b"unix time,temp\n1,2\n", "sidecar"),
        ("CONFIG.TXT", b"Gain: medium", "sidecar"),
        ("field notes.txt", b"Moored on 1 May 2024 at 12:00. Resistivity was not measured.", "sidecar"),
        ("whales.txt", b"Selection\tView\tBegin Time (s)\n1\t1\t2.5\t3.5\n", "sidecar"),
        ("positions.csv", b"x_m,y_m\n0,0\n", "sidecar"),
        ("7001.240501121000.sud", b"x", "no WAV"),
        ("hour.dat", b"x", "not a format"),
        ("rest.zip", b"x", "an archive"),
        ("line.csv", TABLE.encode(), "read"),
    ],
)
def test_every_file_is_read_or_a_sidecar_or_left_out_with_its_cause(
    tmp_path, name, content, account, by_glob
):
    record(tmp_path / "7001.240501120000.wav")
    (tmp_path / name).write_bytes(content)
    assert account in accounts(*(tmp_path.iterdir() if by_glob else [tmp_path]))[name]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("line.csv", TABLE.encode("utf-16"), "not UTF-8"),
        ("line.txt", TABLE.encode("utf-16"), "not UTF-8"),
        ("grid.csv", b"x_m,y_m,f_hz,rho_a,phi\n0,0,1,0.2,45\n", "no column"),
        ("towed.csv", b"x,heading,freq,res,phi\n0,0,1,0.2,45\n", "no column"),
        ("line.csv", TABLE.replace("frequency_hz", "what").encode(), "no column"),
        (
            "line.txt",
            TABLE.replace("apparent_resistivity_ohm_m", "what").replace(",", " ").encode(),
            "no column",
        ),
    ],
)
def test_a_table_that_cannot_be_read_is_left_out_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / "good.csv").write_text(TABLE)
    (tmp_path / name).write_bytes(content)
    said = accounts(tmp_path)
    assert (said["good.csv"], cause in said[name]) == ("read", True)


def test_a_reading_under_an_unknown_name_is_not_passed_over_in_silence(tmp_path):
    (tmp_path / "line.csv").write_text(TABLE.replace("apparent_resistivity_ohm_m", "what"))
    (feed,) = open_inputs([tmp_path], ReadOptions()).feeds
    assert "has no apparent_resistivity_ohm_m" in feed.notes[0]


def test_links_are_followed_and_each_file_is_read_once(tmp_path):
    record(tmp_path / "card" / "a.au")
    record(tmp_path / "disk" / "b.wav")
    for name, target in ("more", "../disk"), ("again", "../disk"), ("loop", "."), ("gone", "nowhere"):
        (tmp_path / "card" / name).symlink_to(target)
    feeds, _ = open_inputs(
        [tmp_path / "card", tmp_path / "disk" / ".." / "card", tmp_path / "disk"], ReadOptions()
    )
    assert sorted(path.name for feed in feeds for path in feed.paths) == ["a.au", "b.wav"]
    assert [cause for feed in feeds for cause in feed.left_out.values()] == ["a link that leads nowhere"]


def test_files_that_are_left_out_mark_their_own_recorder_in_one_note(tmp_path):
    for serial in 7001, 7002:
        record(tmp_path / f"{serial}.240501120000.wav")
    for minute in range(10, 50):
        (tmp_path / f"7002.24050111{minute}00.sud").write_text("x")
    whole, partial = open_inputs([tmp_path], ReadOptions()).feeds
    assert (whole.notes, len(partial.left_out)) == ([], 40)
    assert ["and 37 more: a SoundTrap .sud" in note for note in partial.notes] == [True]
