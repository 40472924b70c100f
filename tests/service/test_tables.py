"""Tables of trials as people and programs save them."""

import csv
import io
import random
import zipfile

import pytest

from service.domain.definition import Definition
from service.errors import InvalidInputError
from service.formats import xlsx_grid
from service.formats.grid import TableFile
from service.formats.numbers import NumberParser
from service.formats.trial_reader import read_trial_table
from tests.support.api import assert_problem, parse_response
from tests.support.records import XLSX, edit_zip, encode_xlsx, import_table

PARAMETERS = [
    {"name": "Temp", "low": -50, "high": 5000},
    {"name": "flow_rate", "low": 0, "high": 10},
    {"name": "solvent", "type": "choice", "values": ["Wässrig", "oil, light"]},
]
CLEAN = 'Temp,flow_rate,solvent,value\n1250.5,1.125,Wässrig,0.87\n-20,3,"oil, light",1e-3\n'
CLEAN_ROWS = [["Temp", "flow_rate", "solvent", "value"], [1250.5, 1.125, "Wässrig", 0.87], [-20, 3, "oil, light", 1e-3]]
EXPECTED = [([1250.5, 1.125, 0], 0.87), ([-20, 3, 1], 0.001)]
HEAT = [{"name": "heat", "low": 0, "high": 100}]
OUTCOMES = [{"name": "yield", "direction": "maximize"}, {"name": "impurity", "max": 5}]


@pytest.fixture
def study(create_study):
    return create_study(parameters=PARAMETERS)


def list_fields(study, *names):
    return [tuple(trial[name] for name in names) for trial in study.list_trials()]


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n,,,\n")),
        "Temp;flow_rate;solvent;value\n1.250,5;1,125;Wässrig;0,87\n-20;3;oil, light;1,00E-03\n",
        "sep=;\nTemp;flow_rate;solvent;value\n1 250,5;1,125;Wässrig;0,87\n\N{MINUS SIGN}20;3;oil, light;0,001\n",
        "Temp\tflow_rate\tsolvent\tvalue\n1,250.5\t1.125\tWässrig\t.87\n-20\t3\toil, light\t0.001",
        "```csv\n" + CLEAN.replace("1250.5", "\uff11\uff12\uff15\uff10\uff0e\uff15") + "```",
        "Run 7, March; by the night shift\n\n" + CLEAN,
        ' VALUE ,Who, Flow Rate ,SOLVENT,temp,Stage,\n0.87,x,1.125, WÄSSRIG ,1250.5,A,\n0.001,y,3,"Oil, Light",-20\n',
    ],
)
def test_a_saved_form_gives_the_same_trials_as_a_clean_table(study, table):
    parse_response(study.send("/trials", table))
    assert list_fields(study, "x", "value") == EXPECTED


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (CLEAN + "1,n/a,Wässrig,1", ["row 4", "'flow_rate'", "'n/a'"]),
        (CLEAN + "1,1,Wässrig,NaN", ["row 4", "'value'", "failed"]),
        (CLEAN + "1,1,Wässrig,#DIV/0!", ["row 4", "'value'", "'#DIV/0!'", "failed"]),
        (CLEAN + "1,1,Wässrig,", ["row 4", "'value'", "failed", "pending"]),
        (CLEAN + "1,11,Wässrig,1", ["row 4", "'flow_rate'", "outside its bounds"]),
        (CLEAN + "1,,Wässrig,1", ["row 4", "'flow_rate'", "missing"]),
        (CLEAN + "1,1,water,1", ["row 4", "'solvent'", "'water'"]),
        (CLEAN + "1,1,Wässrig,0,5", ["row 4", "5 cells"]),
        (CLEAN + '1,1,"Wässrig,1\n', ["row 4", "quotation"]),
        (CLEAN + "1_0,1,Wässrig,1", ["row 4", "'Temp'"]),
        ("Temp\tflow_rate\tsolvent\tvalue\n1,250\t1\tWässrig\t1", ["row 2", "'Temp'", "thousands"]),
        (CLEAN.replace("flow_rate", "flow"), ["row 1", "flow_rate"]),
        (CLEAN.replace("value", "value,VALUE"), ["row 1", "twice"]),
        ("Temp,flow_rate,solvent,value,sem\n1,1,Wässrig,1,-1", ["row 2", "'sem'", "negative"]),
        ("Temp,flow_rate,solvent,value,status\n1,1,Wässrig,1,failed", ["row 2", "failed", "no value"]),
        ("trial,Temp (K),value\n0,300,1", ["row 1", "'Temp (K)'", "'Temp'"]),
        ("run,Temp,flow_rate,solvent,value\nA,1,1,Wässrig,1\nAverage,1,1,Wässrig,1", ["row 3", "summary"]),
        ("Nr;Temp;flow_rate;solvent;value\n1;1;1;Wässrig;1\nKeskiarvo;1;1;Wässrig;1\nSD;0;0;;0", ["row 3", "summary"]),
        (CLEAN + "10²,1,Wässrig,1", ["row 4", "'Temp'"]),
        ("", ["empty"]),
        (b"PK\x03\x04\x00\x81\x8d\x00\xff", ["not a readable .xlsx"]),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", [".xls ", "save it as"]),
    ],
)
def test_an_error_names_the_row_the_column_and_the_cause(study, table, words):
    assert_problem(study.send("/trials", table), 422, "invalid_input", *words)
    assert study.list_trials() == []


def test_every_unused_column_is_listed(create_study):
    study = create_study(parameters=HEAT)
    table = ",heat,value,Operator,Stage,Revision,State,\n1,20,1,A,roasting,B,solid,"
    response = parse_response(study.send("/trials", table))
    assert response["ignored_columns"] == ["column 1", "Operator", "Stage", "Revision", "State"]


def test_points_outside_the_bounds_are_imported_on_request(study):
    assert import_table(study, CLEAN + "1,11,Wässrig,-1", query="outside_bounds=true") == (3, 0, 0, 0)
    assert study.get("/trials/2")["x"] == [1, 11, 0]
    assert study.get()["best"]["trial"] == 1
    assert all(trial["x"][1] <= 10 for trial in study.ask(2))


def test_the_declared_charset_is_used(create_study):
    study, table = create_study(parameters=HEAT), "heat,value,note\n20,1,příliš žluťoučký".encode("cp1250")
    assert_problem(study.send("/trials", table, "text/csv; charset=zlib"), 422, "invalid_input", "charset", "zlib")
    assert_problem(study.send("/trials", table), 422, "invalid_input", "UTF-8", "charset")
    import_table(study, table, "text/csv; charset=windows-1250")
    assert list_fields(study, "note") == [("příliš žluťoučký",)]


def test_no_text_becomes_a_formula_and_all_of_it_reads_back(create_study):
    parameters = [{"name": "=a", "type": "choice", "values": ["@b", "+c"]}, {"name": "d", "low": -2, "high": -1}]
    study, copy = (create_study(parameters=parameters) for _ in range(2))
    notes = ["=1+1", " =1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "'=1"]
    for index, note in enumerate(notes):
        study.tell(x=[index % 2, -1.5], value=-1, note=note, data=-index - 1)
    table = study.download("/trials.csv")
    assert table.startswith(b"\xef\xbb\xbftrial,")
    header, *rows = csv.reader(io.StringIO(table.decode("utf-8-sig"), newline=""))
    assert [title for title in header if not title[0].isalpha()] == ["'=a"]
    for index, (row, note) in enumerate(zip(rows, notes, strict=True)):
        cells = dict(zip(header, row, strict=True))
        assert [cells["'=a"], cells["note"], cells["data"]] == [["'@b", "'+c"][index % 2], f"'{note}", f"'-{index + 1}"]
        assert [cell for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == ["-1.5", "-1.0"]
    import_table(copy, table)
    assert list_fields(copy, "params", "note", "data") == list_fields(study, "params", "note", "data")


def test_optunas_table_is_read(create_study):
    study = create_study(
        parameters=[
            {"name": "lr", "low": 0, "high": 1},
            {"name": "optimizer", "type": "choice", "values": ["sgd", "adam"]},
            {"name": "momentum", "low": 0, "high": 1, "when": {"optimizer": ["sgd"]}},
        ]
    )
    table = """number,value,duration,params_lr,params_momentum,params_optimizer,state
        0,0.5,3,0.1,0.9,sgd,COMPLETE
        1,0.1,1,0.2,,adam,PRUNED
        2,,1,0.3,,adam,FAIL
        3,,1,0.4,,,FAIL
        4,,,0.5,,adam,RUNNING"""
    response = parse_response(study.send("/trials", table))
    assert list_fields(study, "status", "x", "value") == [
        ("complete", [0.1, 0, 0.9], 0.5),
        ("pruned", [0.2, 1, None], None),
        ("failed", [0.3, 1, None], None),
    ]
    assert (response["skipped"], response["ignored_columns"]) == (2, ["number", "duration"])
    assert "row 5, row 6" in response["notices"][0]
    assert "1 pruned" in response["notices"][1]
    assert import_table(study, table) == (0, 0, 3, 2)
    assert study.get("/trials/1")["status"] == "pruned"


def test_words_for_missing_values_and_booleans_are_read(create_study):
    study = create_study(parameters=[*HEAT, {"name": "stirred", "type": "choice", "values": [True, False]}])
    table = "heat,stirred,value,sem,note\n1,1,5,NA,NA\n2,0,PENDING,NA,NA\n3,FALSE,failed,,spilt\n4,0,6,0.5,N/A"
    assert import_table(study, table) == (3, 0, 0, 1)
    assert list_fields(study, "status", "x", "sem", "note") == [
        ("complete", [1, 0], None, None),
        ("failed", [3, 1], None, "spilt"),
        ("complete", [4, 1], 0.5, "N/A"),
    ]


def test_a_choice_of_many_numbers_parses_each_cell_once(create_study, monkeypatch):
    study = create_study(parameters=[{"name": "n", "type": "choice", "values": [*range(1000)], "ordered": True}])
    cells, parse_cell = [], NumberParser.parse_cell
    monkeypatch.setattr(NumberParser, "parse_cell", lambda self, cell: cells.append(cell) or parse_cell(self, cell))
    import_table(study, "n,value\n" + "".join(f"{n},1\n" for n in range(990, 1000)))
    assert list_fields(study, "x") == [([n],) for n in range(990, 1000)]
    assert len(cells) == 10


def test_a_long_whole_number_names_only_itself(create_study):
    study = create_study(parameters=[{"name": "lot", "type": "choice", "values": [12345678901, "22345678901"]}])
    for cell in ("12345678902", "22345678902"):
        assert_problem(study.send("/trials", f"lot,value\n{cell},1"), 422, "invalid_input", cell)


def test_empty_cells_are_inactive_parameters_or_unmeasured_outcomes(create_study):
    parameters = [
        {"name": "base", "type": "choice", "values": ["none", "NaH"]},
        {"name": "amount", "low": 0, "high": 9, "when": {"base": ["NaH"]}},
    ]
    study = create_study(parameters=parameters, outcomes=OUTCOMES)
    header = "base,amount,yield,impurity\n"
    assert_problem(study.send("/trials", header + "NaH,,1,1"), 422, "invalid_input", "row 2", "'amount' is missing")
    assert_problem(study.send("/trials", "base,yield,impurty\nnone,1,1"), 422, "invalid_input", "'impurty'")
    response = parse_response(study.send("/trials", header + "none,,50,\nnone,NA,NA,2\nNaH,3,70,1\nnone,4,60,9"))
    assert response["notices"] == ["1 value(s) of inactive parameters were dropped."]
    assert list_fields(study, "x", "value", "feasible") == [
        ([0, None], 50, None),
        ([0, None], None, True),
        ([1, 3], 70, True),
        ([0, None], 60, False),
    ]
    assert import_table(study, study.download("/trials.csv")) == (0, 0, 4, 0)


@pytest.mark.parametrize(
    ("sheets", "media_type"),
    [
        ({"Runs": CLEAN_ROWS}, XLSX),
        ({"Runs": CLEAN_ROWS}, "text/csv"),
        ({"Notes": [["value"], ["see Runs"]], "Runs": [["March"], [], *([None, *row] for row in CLEAN_ROWS)]}, XLSX),
        ({"Runs": [CLEAN_ROWS[0], ["1.250,5", 1.125, "Wässrig", "0,87"], ["-20", "3,0", "oil, light", 0.001]]}, XLSX),
    ],
)
def test_a_workbook_gives_the_same_trials(study, sheets, media_type):
    import_table(study, encode_xlsx(**sheets)[0], media_type)
    assert list_fields(study, "x", "value") == EXPECTED


def test_one_of_several_tables_in_a_workbook_must_be_named(study):
    workbook = encode_xlsx(March=CLEAN_ROWS[:2], April=CLEAN_ROWS)
    assert_problem(study.send("/trials", *workbook), 422, "invalid_input", "'March', 'April'", "?sheet=")
    assert_problem(study.send("/trials?sheet=May", *workbook), 422, "invalid_input", "'May'")
    assert import_table(study, *workbook, query="sheet=April") == (2, 0, 0, 0)


def test_a_formula_needs_a_stored_result(create_study):
    study, content = create_study(parameters=HEAT), encode_xlsx(Runs=[["heat", "value"], [20, "=A2/8"]])[0]
    assert_problem(study.send("/trials", content, XLSX), 422, "invalid_input", "B2", "no stored result")
    computed = edit_zip(content, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"<v />", b"<v>2.5</v>"))
    import_table(study, computed, XLSX)
    assert list_fields(study, "value") == [(2.5,)]


def test_a_workbook_is_refused_beyond_its_limits_or_if_damaged(study, monkeypatch):
    content, sheet = encode_xlsx(Runs=CLEAN_ROWS)[0], "xl/worksheets/sheet1.xml"
    far_row = edit_zip(content, sheet, lambda xml: xml.replace(b'<row r="3"', b'<row r="99999999999"'))
    monkeypatch.setattr(xlsx_grid, "MAX_ROW_NUMBER", 100)
    assert_problem(study.send("/trials", far_row, XLSX), 422, "invalid_input", "limit")
    assert_problem(study.send("/trials", edit_zip(content, sheet, lambda xml: xml[:-99]), XLSX), 422, "invalid_input")
    size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    monkeypatch.setattr(xlsx_grid, "MAX_UNPACKED_BYTES", size - 1)
    assert_problem(study.send("/trials", content, XLSX), 422, "invalid_input", f"unpacks to {size} bytes")


@pytest.mark.parametrize("seed", range(3))
def test_a_numeric_table_reads_the_same_with_and_without_the_fast_path(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "table"
    definition = Definition(name="s", parameters=[*HEAT, {"name": "time", "low": 0, "high": 9}])
    odd_cells = ["", "1,5", "1,234", "1],[2", "true", "null", "NaN", "1e999", "-1", " 7 ", "+1", "\r", '"1"', "1_0"]

    def read_table(text):
        path.write_text(text, newline="")
        try:
            batch = read_trial_table(TableFile(path), definition)
        except InvalidInputError as error:
            return str(error)
        return [*map(repr, batch.results)], [*batch.row_numbers], batch.ignored_columns

    for _ in range(60):
        rows = [
            ["run", "sem", "value", "time", "heat"],
            *([f"{rng.uniform(1, 9):.3f}" for _ in range(5)] for _ in range(3)),
        ]
        rows[rng.randint(1, 3)][rng.randrange(5)] = rng.choice([*odd_cells, *["2e-3"] * 7])
        separator, ending = rng.choice(",\t|"), rng.choice(["\n", "\r\n", "\r"])
        text = "".join(separator.join(row) + ending for row in rows)
        assert read_table(text) == read_table(text + '""')  # a quoted empty row disables the fast path
