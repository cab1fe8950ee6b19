import pytest

from halocline.errors import InputError
from halocline_services.settings import load_settings
from halocline_simulators.sonar import load_scene


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "halocline.toml"
    path.write_text("http_port = 1\nmqtt_port = 1\nworkers = 1\n[sensors.bow]\nsound_speed_m_s = 1480\n")
    return path


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    monkeypatch.setenv("HALOCLINE_HTTP_PORT", "2")
    monkeypatch.setenv("HALOCLINE_MQTT_PORT", "2")
    settings = load_settings(config, http_port=3, mqtt_port=None)
    assert (settings.http_port, settings.mqtt_port, settings.workers) == (3, 2, 1)


def test_a_sensors_table_holds_for_it_alone_unless_a_flag_is_given(config):
    settings = load_settings(config)
    assert [settings.for_sensor(name).sound_speed_m_s for name in ("bow", "stern")] == [1480, None]
    assert load_settings(config, sound_speed_m_s=343).for_sensor("bow").sound_speed_m_s == 343


def test_paths_in_the_file_are_relative_to_the_file(config):
    config.write_text('[sensors.bow]\narray = "bow.csv"')
    config.with_name("bow.csv").write_text("x_m,y_m\n0,0\n1.5,0\n")
    assert load_settings(config).for_sensor("bow").array == ((0, 0, 0), (1.5, 0, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("http_prot = 1", "http_prot"),
        ("[sensors.bow]\nhttp_port = 1", "sensors.bow.http_port"),
        ("[sensors.system]", "reserved"),
        ("workers = ", "cannot read"),
        ("sensors = 3", "sensors"),
        ('broker = "mqtt://me:hunter2@host"', "HALOCLINE_MQTT_PASSWORD"),
        ('broker = "localhost"', "mqtt://host"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(config, text, cause):
    config.write_text(text)
    with pytest.raises(InputError, match=cause) as refusal:
        load_settings(config).mqtt()
    assert "hunter2" not in str(refusal.value)


def test_a_choice_of_words_may_be_in_any_letter_case(config, monkeypatch):
    config.write_text(
        'channels = "Beams"\n[sensors.Beams]\nkind = "EM"\nneuroscale = "KL"', encoding="utf-16"
    )
    monkeypatch.setenv("HALOCLINE_LOG_FORMAT", "JSON")
    settings = load_settings(config)
    own = settings.sensors["Beams"]
    assert (settings.channels, settings.log_format, own.kind, own.neuroscale) == ("beams", "json", "em", "kl")
    config.write_text('[[troubles]]\nkind = "Gain_Step"\ngain_db = 3')
    assert load_scene(config).troubles[0].kind == "gain_step"


@pytest.mark.parametrize("load", [load_settings, load_scene])
@pytest.mark.parametrize(
    "text",
    ["a = " + "[" * 5000, "a = " + "{a = " * 5000, "a" + ".a" * 10**6 + " = 1", "a = " + "[" * 99 + "]" * 99],
    ids=["arrays", "tables", "keys", "readable"],
)
def test_deep_nesting_is_refused_in_one_line(config, load, text):
    config.write_text(text)
    with pytest.raises(InputError, match=r"^cannot read .* nested over 32 levels deep$"):
        load(config)
