import pytest

from monitor.config.load import load_settings
from monitor.errors import UserError

MODEL = "models:\n  Fraud:\n    groups: {sex: {}}\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(tmp_path / "c.yaml")

    return load


def complaint(load, text):
    with pytest.raises(UserError) as error:
        load(text)
    return str(error.value)


def test_defaults_and_paths_start_at_the_configs_folder(load, tmp_path):
    settings = load(MODEL)
    assert (settings.http.host, settings.http.port) == ("127.0.0.1", 9817)
    assert (settings.max_state_size, settings.evaluate_every) == (20 * 10**9, 15_000)
    assert settings.state_dir == tmp_path / "state"
    assert settings.privacy.served_min_count == 5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            MODEL + "    treshold: 1",
            "c.yaml:4: models.Fraud.treshold: unknown key; did you mean `threshold`?",
        ),
        (MODEL + "htp: {}", "c.yaml:4: htp: unknown key; did you mean `http`?"),
        (
            MODEL + "    topics: {predictions: a, lables: b}",
            "topics.lables: unknown key; did you mean `labels`?",
        ),
        (MODEL + "    positive: {prediction: a}", "models.Fraud.positive.label: this key is required"),
        (
            MODEL + "    fields: {id: {predictions: a, labls: b}}",
            "id.labls: unknown key; did you mean `labels`",
        ),
        (
            MODEL + "    fairness:\n      criteria:\n      - calibration\n      - odds",
            ":7: models.Fraud.fairn",
        ),
        (MODEL + "evaluate_every: 15", "evaluate_every: write a duration with its unit"),
        (MODEL + "max_state_size: lots", "write a size with its unit"),
        (MODEL + "    windows: 1h", "windows: expected a list"),
        (MODEL + "    groups: {age: {}}", "c.yaml:4: not valid YAML: `groups` appears twice"),
        (MODEL + "    reference: {path: gone.csv}", "c.yaml:4: models.Fraud.reference.path: no file"),
        (MODEL + "_env_file: x", "_env_file: unknown key"),
        ("models: {'a b': {groups: [sex]}}", "models.a b: a name may hold letters"),
        ("models: {a: {}}", "models.a.groups: this key is required"),
        ("", "starting with `models:`"),
        ("models: [", "not valid YAML"),
        ("a: " + "[" * 1000, "nested too deeply"),
        (b"models: \xff\xfa", "save it as UTF-8"),
        ("#" * (2 << 20), "at most 1 MiB"),
    ],
    ids=lambda value: repr(value[-25:]),
)
def test_a_mistake_is_named_with_its_place_and_fix(load, text, expected):
    assert expected in complaint(load, text)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(UserError, match=r"gone\.yaml: No such file"):
        load_settings(tmp_path / "gone.yaml")


def test_values_stay_as_typed(load):
    text = "models: {2024: {positive: yes, negative: no, groups: {land: {baseline: NO, values: {01: on}}}}}"
    model = load(text).models["2024"]
    assert (model.positive, model.negative, model.groups["land"].baseline) == ("yes", "no", "NO")
    assert model.groups["land"].values == {"01": "on"}


@pytest.mark.parametrize("mark", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(load, mark):
    assert load(MODEL.replace("\n", "\r\n").encode(mark)) == load(MODEL)


def test_anchors_share_settings_between_models(load):
    models = load("models:\n  a: &a {groups: [sex], threshold: 1}\n  b: {<<: *a, threshold: 2}").models
    assert (list(models["b"].groups), models["b"].threshold) == (["sex"], 2)


@pytest.mark.parametrize(
    "line", ["tokn: hunter2", "token: [hunter2]", "token: *hunter2", "token: !hunter2 x"]
)
def test_secrets_are_not_printed(load, line):
    assert "hunter2" not in complaint(load, f"{MODEL}http:\n  {line}\n")


def test_the_environment_overrides_the_file_whatever_the_case_of_its_keys(load, monkeypatch):
    monkeypatch.setenv("GAPWATCH_HTTP__PORT", "1234")
    monkeypatch.setenv("GAPWATCH_MODELS__FRAUD__THRESHOLD", "0.9")
    monkeypatch.setenv("GAPWATCH_MODELS__FRAUD__WINDOWS", '["2h"]')
    settings = load(MODEL + "http: {host: localhost, port: 1}")
    assert (settings.http.host, settings.http.port) == ("localhost", 1234)
    assert list(settings.models) == ["Fraud"]
    assert (settings.models["Fraud"].threshold, settings.models["Fraud"].windows) == (0.9, ["2h"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("GAPWATCH_HTTP_PORT", "did you mean GAPWATCH_HTTP__PORT?"),
        ("GAPWATCH_STATEDIR", "did you mean GAPWATCH_STATE_DIR?"),
        ("GAPWATCH_STATE_DIR__X", "names no setting"),
        ("GAPWATCH_HTTP__PROT", "GAPWATCH_HTTP__PROT: http.prot: unknown key; did you mean `port`?"),
        ("GAPWATCH_HTTP__PORT", "GAPWATCH_HTTP__PORT: http.port: should be a valid integer"),
        ("GAPWATCH_MODELS__FRAUD__WINDOWS", "list"),
        ("GAPWATCH_MODELS__FRAD__POSITIVE", "GAPWATCH_MODELS__FRAD__POSITIVE: "),
        ("GAPWATCH_MODELS__FRAD__POSITIVE", "has no model `frad`; did you mean `Fraud`?"),
    ],
)
def test_a_wrong_variable_is_named(load, monkeypatch, name, expected):
    monkeypatch.setenv(name, "hunter2")
    assert expected in complaint(load, MODEL)
    assert "hunter2" not in complaint(load, MODEL)


def test_variables_that_kubernetes_sets_are_ignored(load, monkeypatch):
    monkeypatch.setenv("GAPWATCH_SERVICE_HOST", "10.0.0.1")
    monkeypatch.setenv("GAPWATCH_PORT", "tcp://10.0.0.1:9817")
    monkeypatch.setenv("GAPWATCH_KAFKA_PORT_9092_TCP_ADDR", "10.0.0.2")
    assert load(MODEL).http.port == 9817
