"""A CSV file is read rightly and written back unchanged, or else refused."""

import pytest

from tfcourse.classroom.spreadsheet import Sheet

UNICODE = ["utf-8", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize(
    ("name", "encoding", "mark"),
    [
        *((name, "cp1252", "") for name in ["Zoë", "José", "Søren", "Šimon", "O’Neil", "Þór"]),
        *((name, each, "") for name in ["Zoë", "Иван", "李明"] for each in UNICODE),
        *(("Zoë", each, "\ufeff") for each in [*UNICODE, "utf-32-le", "utf-32-be"]),
    ],
)
def test_a_short_sheet_with_one_accented_name(tmp_path, name, encoding, mark):
    data = f"{mark}student,total\r\n{name},1\r\n".encode(encoding)
    (tmp_path / "a.csv").write_bytes(data)
    sheet = Sheet(tmp_path / "a.csv")
    assert (sheet.headings, sheet.rows[1]) == (["student", "total"], [name, "1"])
    assert sheet.to_bytes() == data
