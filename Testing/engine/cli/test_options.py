import io
import json
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

import sim2real_endo
from sim2real_endo.cli.flags import parse_command
from sim2real_endo.cli.main import SUMMARIES, main
from sim2real_endo.commands import COMMANDS
from sim2real_endo.consent import CONSENT_VARIABLE, require_consent
from sim2real_endo.errors import UserError
from sim2real_endo.jobs.job import worker_environment
from sim2real_endo.options.base import OutputOptions, option
from sim2real_endo.requirements import REQUIREMENTS

PROJECT = Path(__file__).parents[3]


@dataclass(frozen=True, kw_only=True)
class Sample(OutputOptions):
    count: int = option(3, help="", minimum=1, maximum=9)
    share: float | None = option(None, help="")
    look: Literal["plain", "wet"] = option("plain", help="")
    inputs: tuple[Path, ...] = option((), help="")
    point: tuple[float, float] | None = option(None, help="")


def parse(command, *arguments):
    return parse_command(COMMANDS[command], [str(argument) for argument in arguments])[0]


def test_values_are_converted_and_survive_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = Sample(out="o", inputs="one", share=1, point=[1, 2])
    assert (options.out, options.inputs, options.point) == (tmp_path / "o", (tmp_path / "one",), (1.0, 2.0))
    assert Sample.from_dict(json.loads(json.dumps(options.to_dict()))) == options


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"count": 0}, "--count must be at least 1"),
        ({"count": 10}, "--count must be at most 9"),
        ({"count": 2.5}, "whole number"),
        ({"count": True}, "whole number"),
        ({"share": float("nan")}, "must be a number"),
        ({"look": "dry"}, "one of plain, wet"),
        ({"point": [1]}, "takes 2 values"),
        ({"out": ""}, "must be a path"),
        ({"cuont": 2}, "Did you mean 'count'"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, message):
    with pytest.raises(UserError, match=message):
        Sample.from_dict({"out": "o", **values})


def test_overwriting_the_folder_that_holds_an_input_is_refused(tmp_path):
    (tmp_path / "scan.nrrd").touch()
    with pytest.raises(UserError, match="could delete the input"):
        Sample(out=tmp_path, inputs=[tmp_path / "scan.nrrd"], overwrite=True)


def test_flags_build_the_same_object_as_python():
    flags = ["--sim", "a", "b", "--out", "run", "depth", "--sim", "c", "--no-pretrained", "--steps", "7"]
    expected = sim2real_endo.TrainOptions(task="depth", sim=["a", "b", "c"], out="run", pretrained=False, steps=7)
    assert parse("train", *flags) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_option_file_as_notepad_saves_it_is_read_and_flags_win(tmp_path, encoding):
    file = tmp_path / "options.json"
    file.write_bytes('{\r\n "colon": "côlon",\r\n "frames": 5,\r\n "field-of-view": 90\r\n}\r\n'.encode(encoding))
    options = parse("render", "--options", file, "--frames", 8, "--out", "o")
    assert (options.colon, options.frames, options.field_of_view) == (tmp_path / "côlon", 8, 90)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"colon": "c\xf4lon"}', "Save it as UTF-8"),
        (b'{"colon": "C:\\scans"}', "Write paths with /"),
        (b'{"colon": "C:\\new\\thing"}', "Write paths with /"),
        (b'{"frames": 5,}', "line 1 column"),
        (b'{"frames": 5, "frames": 6}', "twice"),
    ],
)
def test_a_faulty_option_file_gets_its_cause_named(tmp_path, content, message):
    (tmp_path / "options.json").write_bytes(content)
    with pytest.raises(UserError, match=message):
        parse("render", "--options", tmp_path / "options.json", "--out", "o")


@pytest.mark.parametrize("arguments", [["segmnet"], ["segment"], ["render", "--frames", "x"], ["runs", "status", "."]])
def test_a_failure_is_one_line_and_a_status(arguments, capsys):
    assert main(arguments) != 0
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.startswith("Error: ") and printed.err.count("\n") == 1


def without_packages(*arguments):
    command = [sys.executable, "-S", "-m", "sim2real_endo", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=worker_environment())


@pytest.mark.parametrize("command", SUMMARIES)
def test_help_works_with_no_package_installed(command):
    result = without_packages(command, "--help")
    assert result.returncode == 0 and result.stdout.startswith(f"usage: sim2real-endo {command}")


def test_a_missing_package_is_named_with_its_remedy(tmp_path):
    result = without_packages("phantom", "--out", tmp_path / "phantom")
    assert result.returncode == 1 and "is not installed. Run `pip install .`" in result.stderr


def test_doctor_tells_a_working_installation_from_a_bare_one(capsys):
    assert main(["doctor", "--json"]) == 0
    verdicts = {finding["subject"]: finding["verdict"] for finding in json.loads(capsys.readouterr().out)}
    assert verdicts["Ray casting"] == verdicts["Device"] == "ok"
    bare = without_packages("doctor")
    assert bare.returncode == 1 and 'pip install ".[train]"' in bare.stdout and "embreex" in bare.stderr


def test_the_engine_lists_the_same_requirements_as_the_package():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    groups = {"base": project["dependencies"], **project["optional-dependencies"]}
    declared = {(group, specifier) for group, listed in groups.items() for specifier in listed if group != "dev"}
    assert {(requirement.group, requirement.specifier) for requirement in REQUIREMENTS} == declared


def test_models_in_an_option_file_are_relative_to_it_too(tmp_path):
    (tmp_path / "many.json").write_text('{"models": ["run", "starter-depth"], "names": ["a", "b"], "data": "test"}')
    (tmp_path / "one.json").write_text('{"model": "run", "input": "~nobody at all/clip.mp4"}')
    options = parse("evaluate", "--options", tmp_path / "many.json", "--out", "o")
    assert (options.models, options.names) == ((str(tmp_path / "run"), "starter-depth"), ("a", "b"))
    assert parse("predict", "--options", tmp_path / "one.json", "--out", "o").model == str(tmp_path / "run")


def test_a_missing_input_is_refused_before_going_to_the_background(tmp_path, capsys):
    assert main(["segment", str(tmp_path / "typo.nrrd"), "--out", str(tmp_path / "colon"), "--detach"]) == 1
    assert "typo.nrrd does not exist" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_path_that_the_output_cannot_spell_is_no_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["render", "--scene=laparoscopy", "--frames=1", "--size=16", f"--out={tmp_path / 'кадры'}"]) == 0
    assert output.buffer.getvalue().startswith(b"Rendered 1 ")


@pytest.mark.parametrize("answer", ["", "\n", "no\n"])
def test_only_a_yes_at_the_prompt_is_consent(answer, monkeypatch):
    monkeypatch.delenv(CONSENT_VARIABLE, raising=False)
    monkeypatch.setattr(sys, "stdin", terminal := io.StringIO(" Y\n" + answer))
    terminal.isatty = lambda: True
    require_consent("weights")
    with pytest.raises(UserError, match="add --yes"):
        require_consent("weights")


def test_a_wildcard_that_the_shell_left_is_expanded(tmp_path):
    folders = [tmp_path / "study [2]" / name for name in ("a", "b")]
    for folder in folders:
        folder.mkdir(parents=True)
    options, _ = parse_command(COMMANDS["train"], ["depth", "--sim", str(folders[0].with_name("*")), "--out", "run"])
    assert list(options.sim) == folders


def test_a_missing_option_is_a_wrong_command_line():
    assert main(["phantom"]) == 2
