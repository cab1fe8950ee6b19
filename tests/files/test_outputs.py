import errno

import pytest

from halocline.errors import InputError
from halocline.files.outputs import Outputs


def write(texts, command="analyze"):
    with Outputs(command) as outputs:
        for path, text in texts.items():
            outputs.stage(path).write_text(text)


def test_a_command_replaces_its_own_results_and_an_empty_file(tmp_path):
    path = tmp_path / "new" / "a.csv"
    for text in ("one", "", "two", "three"):
        write({path: text})
        assert path.read_text() == text


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda path: path.write_text("mine"), "no record"),
        (lambda path: write({path: "mine"}, "simulate"), "no record"),
        (lambda path: (write({path: "ours"}), path.write_text("mine")), "has changed"),
    ],
    ids=["a user's", "another command's", "annotated"],
)
@pytest.mark.parametrize("through_link", [False, True])
def test_any_other_file_stays_and_nothing_is_written(tmp_path, prepare, cause, through_link):
    prepare(tmp_path / "b.csv")
    (tmp_path / "link.csv").symlink_to("b.csv")
    with pytest.raises(InputError, match=cause):
        write({tmp_path / "a.csv": "new", tmp_path / ("link.csv" if through_link else "b.csv"): "new"})
    assert ((tmp_path / "b.csv").read_text(), (tmp_path / "a.csv").exists()) == ("mine", False)


def test_a_file_that_is_saved_during_the_run_stays(tmp_path):
    outputs = Outputs("analyze")
    outputs.stage(tmp_path / "a.csv").write_text("new")
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(InputError, match="overwritten"), outputs:
        pass
    assert (tmp_path / "a.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("error", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), InputError)]
)
def test_an_interrupted_run_leaves_the_last_results_whole(tmp_path, error, seen):
    write({tmp_path / "a.csv": "old"})
    outputs = Outputs("analyze")
    staged = outputs.stage(tmp_path / "a.csv")
    staged.write_text("half")
    with pytest.raises(seen), outputs:
        raise error
    assert ((tmp_path / "a.csv").read_text(), staged.exists()) == ("old", False)


def test_two_runs_cannot_write_one_file_at_once(tmp_path):
    with Outputs("analyze") as outputs:
        outputs.stage(tmp_path / "a.csv").write_text("first")
        with pytest.raises(InputError, match="another run"):
            write({tmp_path / "a.csv": "second"})
    assert (tmp_path / "a.csv").read_text() == "first"
