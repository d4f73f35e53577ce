import csv
from html.parser import HTMLParser

import pytest

from sim2real_endo import page
from sim2real_endo.cli.main import main
from sim2real_endo.errors import UserError
from sim2real_endo.spreadsheet import write_csv
from sim2real_endo.storage import atomic_path, read_json, require_space, staged_folder, write_json


def write_result(folder, text, overwrite=False, fail=False):
    with staged_folder(folder, overwrite=overwrite, marker="report") as staging:
        (staging / "report").write_text(text)
        if fail:
            raise RuntimeError


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


def test_a_result_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path):
    write_result(tmp_path, "first")
    with pytest.raises(UserError, match="--overwrite"):
        write_result(tmp_path, "second")
    with pytest.raises(RuntimeError):
        write_result(tmp_path, "second", overwrite=True, fail=True)
    assert names(tmp_path) == ["report"] and (tmp_path / "report").read_text() == "first"
    write_result(tmp_path, "second", overwrite=True)
    assert names(tmp_path) == ["report"] and (tmp_path / "report").read_text() == "second"


def test_a_users_own_folder_is_never_replaced(tmp_path):
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(UserError, match="did not write"):
        write_result(tmp_path, "first", overwrite=True)
    assert names(tmp_path) == ["thesis.docx"]


def test_a_failure_leaves_nothing_behind(tmp_path):
    with pytest.raises(RuntimeError):
        write_result(tmp_path / "out", "first", fail=True)
    with pytest.raises(RuntimeError), atomic_path(tmp_path / "file") as partial:
        partial.write_text("half")
        raise RuntimeError
    assert names(tmp_path) == []


def test_a_file_from_a_later_release_is_refused(tmp_path):
    write_json(tmp_path / "a.json", {"format_version": 2})
    with pytest.raises(UserError, match="Update"):
        read_json(tmp_path / "a.json", newest_version=1)


def test_too_little_disk_is_refused(tmp_path):
    with pytest.raises(UserError, match="Make room"):
        require_space(tmp_path / "not" / "yet", 10**18)


def test_names_in_a_spreadsheet_stay_text_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", ["name", "score"], [["=1+1", -0.5], [" @x", 1], ["é,;", 2]])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "-0.5"], ["' @x", "1"], ["é,;", "2"]]


def test_names_in_a_page_stay_text(tmp_path):
    name = '"><script>x</script>'
    parts = [page.table([name], [[name]]), page.figure(b"", "png", name), page.warning(name)]
    page.write_page(tmp_path / "a.html", name, parts)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (lambda tag, _: tags.append(tag)), texts.append
    parser.feed((tmp_path / "a.html").read_text())
    assert "script" not in tags and texts.count(name) == 6


@pytest.mark.parametrize(
    ("marker", "command"),
    [
        ("report.json", ["segment", __file__]),
        ("truth.json", ["phantom", "--quick"]),
        ("cohort.json", ["cohort", "scans"]),
        ("gathered.json", ["gather"]),
    ],
)
def test_another_programs_file_of_the_same_name_does_not_make_a_folder_ours(
    tmp_path, monkeypatch, capsys, marker, command
):
    monkeypatch.chdir(tmp_path)
    for name in ("scans/a.nrrd", "mine/thesis.docx", f"mine/{marker}"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('{"title": "mine"}')
    assert main([*command, "--out", "mine", "--overwrite"]) == 1
    assert "did not write" in capsys.readouterr().err
    assert names(tmp_path / "mine") == sorted([marker, "thesis.docx"])
