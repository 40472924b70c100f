"""Helpers for tests of tables and archives."""

import csv
import io
import re
import uuid
import zipfile

import openpyxl

from tests.support.api import StudyClient, parse_response

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

# Names and values that collide with an export's columns, or that a spreadsheet would interpret.
AWKWARD_PARAMETERS = [
    {"name": "gap", "low": -2, "high": 0.3},
    {"name": "stage", "type": "int", "low": 0, "high": 9},
    {"name": "=foil", "type": "choice", "values": ["-none-", "gold, 5 µm", 1 / 3, True, "007"]},
    {"name": "trim", "size": 2, "low": 1e-9, "high": 1, "log": True},
]
AWKWARD_OUTCOMES = [{"name": "yield", "direction": "maximize"}, {"name": "note", "max": 0.5}]
AWKWARD_DATA = {"text": 'a "b",\r\nc;\t=1+1 ü\u0000', "numbers": [1e-320, 10**30, 0.1], "z": None, "a": [{}]}
AWKWARD_DEFINITION = {"parameters": AWKWARD_PARAMETERS, "outcomes": AWKWARD_OUTCOMES, "max_steps": 9}


def measure_awkward_outcomes(x):
    return {"yield": -((x[0] + 1) ** 2) - x[1] / 7, "note": x[3]}


def create_eventful_study(create_study, **definition):
    """Return a study whose trials have every status and every optional field."""
    study = create_study(**AWKWARD_DEFINITION | definition)
    study.run_turns(measure_awkward_outcomes, 1, count=5)
    study.ask(6)
    study.tell(trial=5, status="failed", note="=cmd|' /C calc'!A0", data="17")
    study.tell(trial=6, params={"gap": 0.1}, values={"yield": 1e-300, "note": -1}, sem={"note": 0.1}, data=AWKWARD_DATA)
    study.tell(trial=7, status="abandoned", note="'quoted\nand; -broken ", data=[])
    parse_response(study.post("/report", trial=8, step=2, values={"yield": 1 / 7}))
    study.tell(trial=8, status="pruned", note="NA")
    study.tell(trial=9, values={"note": 0.25}, note="007", data=True)
    study.tell(x=[0, 1, 4, 0.5, 0.5], values={"yield": -3, "note": 0}, note=" +1")
    parse_response(study.send("/trials/3", values={"yield": -87}, params={"stage": 9}, note="@typo"))
    parse_response(study.send("/trials/4", excluded=True))
    return study


def parse_csv(content):
    """Return the rows of an export as dictionaries."""
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def format_csv(rows):
    """Invert `parse_csv`."""
    writer = csv.DictWriter(text := io.StringIO(), list({title: None for row in rows for title in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def round_cells(rows, digit_count=15):
    """Return `rows` as a spreadsheet saves them: text that looks like a number is one, with limited digits."""
    number = re.compile(r"-?[\d.]+(e[+-]?\d+)?")
    return [
        {title: f"{float(cell):.{digit_count}G}" if number.fullmatch(cell) else cell for title, cell in row.items()}
        for row in rows
    ]


def encode_xlsx(**sheets):
    """Return the content and the media type of a workbook that has the rows of each of `sheets`."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(file := io.BytesIO())
    return file.getvalue(), XLSX


def edit_zip(content, name, edit):
    """Return the ZIP file `content` with the bytes of its member `name` replaced by `edit` of them, or removed."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as target:
        for member in source.namelist():
            if member != name or edit:
                target.writestr(member, edit(source.read(member)) if member == name else source.read(member))
    return file.getvalue()


def post_archive(client, content, name=None):
    headers = {"Content-Type": "application/zip"}
    return client.post("/restore", params={"name": name or uuid.uuid4().hex}, content=content, headers=headers)


def restore_archive(client, content):
    """Return the study that the archive `content` becomes under a unique name."""
    return StudyClient(client, parse_response(post_archive(client, content), 201)["name"])


def import_table(study, content, media_type="text/csv", query=""):
    """Return the import's counts: added, told, unchanged and skipped."""
    response = parse_response(study.send(f"/trials?{query}", content, media_type))
    return tuple(response[name] for name in ("added", "told", "unchanged", "skipped"))
