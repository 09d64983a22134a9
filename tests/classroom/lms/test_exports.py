"""Finding students and their files, and filling in a platform's gradebook."""

import zipfile

import pytest
from classes import write_files

from tfcourse.classroom import submissions
from tfcourse.classroom.lms.exports import open_gradebook, open_submissions
from tfcourse.classroom.marks import Row


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("form", ["folder", "zip", "zipped folder"])
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["ann.py", "ann.ipynb", "Bø b.txt", ".DS_Store", "__MACOSX/._ann.py"],
            [("ann", "", False, ["ann.ipynb", "ann.py"]), ("Bø b", "", False, ["Bø b.txt"])],
        ),
        (
            ["ann/a/w.ipynb", "ann/.ipynb_checkpoints/w.ipynb", "bob/w.py", "bob/checker/x.py"],
            [("ann", "", False, ["a/w.ipynb"]), ("bob", "", False, ["w.py"])],
        ),
        (
            ["leeann_11_901_w.py", "leeann_11_905_w-1.py", "de_la_o_LATE_12_902_hw_1_2_x.py"],
            [("de_la_o", "12", True, ["hw_1_2_x.py"]), ("leeann", "11", False, ["w-1.py", "w.py"])],
        ),
        (
            [
                "Ann Lee_7_assignsubmission_file_/w.py",
                "Ann Lee_8_assignsubmission_file/w.py",
                "Zoë Ng_9_assignsubmission_file_w.py",
            ],
            [
                (name, id, False, ["w.py"])
                for name, id in [("Ann Lee", "7"), ("Ann Lee", "8"), ("Zoë Ng", "9")]
            ],
        ),
        (
            ["hw_1_2_ann.py", "hw_1_2_bob.py"],
            [(f"hw_1_2_{name}", "", False, [f"hw_1_2_{name}.py"]) for name in ("ann", "bob")],
        ),
    ],
)
def test_layouts(tmp_path, form, names, expected):
    files = {"all/" * (form == "zipped folder") + name: "x = 1" for name in names}
    download = (
        write_files(tmp_path, files) if form == "folder" else zipped(tmp_path / "a.zip", files)
    )
    with open_submissions(download) as found:
        assert [
            (s.student, s.id, s.late, sorted(f.name for f in s.files)) for s in found
        ] == expected
        assert found[0].files[0].read() == b"x = 1"


@pytest.mark.parametrize(
    "name", ["../up.py", "/root.py", "a/../../up.py", "C:\\up.py", "..\\up.py"]
)
def test_a_zip_that_escapes_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="points outside its folder"):
        open_submissions(zipped(tmp_path / "a.zip", {"ann.py": "", name: ""})).__enter__()


def test_a_zip_over_the_limits_or_cut_short_is_refused(tmp_path, monkeypatch):
    path = zipped(tmp_path / "a.zip", {f"{n}.py": "x" for n in range(4)})
    monkeypatch.setattr(submissions, "MAX_FILES", 3)
    with pytest.raises(ValueError, match="over the limit of 3 files"):
        open_submissions(path).__enter__()
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="not a zip, or is cut short"):
        open_submissions(path).__enter__()


CANVAS = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Week 0 (4),Week 1 (5),Current Score\r\n"
    "    Points Possible,,,,,5.00,20.00,(read only)\r\n"
    '"Núñez, Ana",11,007,anu,A,3.50,{},70\r\n'
    '"Lee, Bo",12,008,blee,A,,{},\r\n'
    '"Lee, Bo",13,009,blee2,A,1,{},"x ""y"""\r\n'
    '"Wu, Cy",14,010,cwu,A,1,2.00,9'
)
MOODLE = (
    '"ID";"Vollständiger Name";"E-Mail-Adresse";"Status";"Bewertung";"Bestwertung";"Änderbar"\n'
    '"Teilnehmer/in7";"Ana Núñez";"ana@example.org";"Abgegeben";"{}";"100,00";"Ja"\n'
    '"Teilnehmer/in8";"Bo Lee";"bo@example.org";"Zwei\nZeilen";"{}";"100,00";"Ja"\n'
)


def filled(tmp_path, text, encoding, rows, column=None, title="week 1"):
    (tmp_path / "export.csv").write_bytes(text.encode(encoding))
    rows = [Row(name, id, automatic={"a": mark}) for name, id, mark in rows]
    return open_gradebook(tmp_path / "export.csv", title, column).fill(rows, 8)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_canvas_gets_scaled_marks_and_not_another_byte_changes(tmp_path, encoding):
    rows = [("nunezana", "11", 3), ("blee2", "", 8), ("leebo", "12", None), ("new", "99", 1)]
    result = filled(tmp_path, CANVAS.format("", "", "1"), encoding, rows)
    assert result.data == CANVAS.format("7.5", "", "20").encode(encoding)
    assert (result.lists["unmatched"], result.lists["missing"]) == (["new"], ["Wu, Cy"])


def test_names_that_clash_get_no_mark(tmp_path):
    rows = [("Bo Lee", "", 8), ("Ana Nunez", "", 4), ("anu", "", 5)]
    result = filled(tmp_path, CANVAS.format("", "", ""), "utf-8", rows)
    assert result.data == CANVAS.format("", "", "").encode()
    assert result.lists["ambiguous"] == ["Bo Lee", "Ana Nunez", "anu"]


def test_moodle_in_another_language(tmp_path):
    result = filled(tmp_path, MOODLE.format("", ""), "utf-8-sig", [("Ana", "7", 1), ("bo", "", 8)])
    assert result.data == MOODLE.format("12,5", "100").encode("utf-8-sig")


def test_the_column_is_never_guessed(tmp_path):
    export = CANVAS.format("", "", "")
    with pytest.raises(ValueError, match=r"Use --column.*'Week 0 \(4\)', 'Week 1 \(5\)'"):
        filled(tmp_path, export, "utf-8", [], title="Homework")
    assert b",2.5," in filled(tmp_path, export, "utf-8", [("", "11", 4)], "Week 0").data
    with pytest.raises(ValueError, match="neither Canvas's gradebook"):
        filled(tmp_path, "name,mark\nann,1\n", "utf-8", [])


def test_the_maximum_is_found_in_any_language_and_never_silently_missed(tmp_path):
    export = CANVAS.format("", "", "").replace("Points Possible", "Puntos posibles")
    assert (
        b",10," in filled(tmp_path, export.replace(",11,", ",11.0,"), "utf-8", [("", "11", 4)]).data
    )
    with pytest.raises(ValueError, match="should be a plain number, not 'n/a'"):
        filled(tmp_path, export.replace("20.00", "n/a"), "utf-8", [])
