"""Tables of candidates as people save them."""

import io
import zipfile

import numpy as np
import pytest

from tests.support.api import assert_problem, encode_npy, parse_response
from tests.support.records import encode_xlsx, format_csv, import_table, parse_csv, restore_archive, round_cells

VECTORS = [[1.5, 2.25], [3, -4.125]]


@pytest.fixture
def pool(create_study):
    return create_study(pool={"dim": 2})


def download_vectors(study):
    return np.load(zipfile.ZipFile(io.BytesIO(study.download("/export"))).open("vectors.npy")).tolist()


@pytest.mark.parametrize(
    "upload",
    [
        ("mass;charge\n1,5;2,25\n3;-4,125",),
        (",0,1\n0,1.5,2.25\n1,3,-4.125",),
        ("Exported by,the night shift\n\nname,mass,charge\nA,1.5,2.25\nB,3,-4.125",),
        ("text;mass;charge\nred, dry, fine, old;1,5;2,25\nblue, wet, coarse, new;3;-4,125",),
        encode_xlsx(Notes=[["see Pool"]], Pool=[["id", "mass", "charge"], [1, 1.5, 2.25], [2, 3, -4.125]]),
        encode_npy(np.asfortranarray(VECTORS)),
    ],
    ids=range(6),
)
def test_a_saved_form_gives_the_same_vectors(pool, upload):
    parse_response(pool.send("/candidates", *upload))
    assert download_vectors(pool) == VECTORS


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("1.5,2.25\n3,4", ["row 1", "needs a header"]),
        ("id,a,b\np,1,\nq,1,2", ["row 2", "'b'", "empty"]),
        ("name,a,b\nfirst,n/a,1\nsecond,1,2\nthird,1,2", ["row 2", "'a'", "'n/a'"]),
        ("id,a,b\n,1,2", ["row 2", "'id'", "empty"]),
        ("no,a,b\n1,1,2", ["3 columns", "'no'"]),
        ("id,a,b,note,note\np,1,2,x,y", ["'note'", "2 times"]),
        ("id,a,b\nq,1,2\nTotal,1,2", ["row 3", "summary"]),
        ("id;a;b\n1;1;2\nKeskiarvo;1;2", ["row 3", "summary"]),
        ("id,a,b", ["no rows"]),
    ],
)
def test_an_error_names_the_row_the_column_and_the_cause(pool, table, words):
    assert_problem(pool.send("/candidates", table), 422, "invalid_input", *words)
    assert pool.get()["candidates"] == 0


def test_a_later_table_needs_the_same_columns_also_after_a_restore(create_study, client):
    pool = create_study(pool={"dim": 3})
    parse_response(pool.send("/candidates", "weight,logp,boiling\n1,2,3"))
    for study in (restore_archive(client, pool.download("/export")), pool):
        response = study.send("/candidates", "boiling point,logp,weight\n6,5,4")
        assert_problem(response, 422, "invalid_input", "['boiling point']", "['boiling']")
        parse_response(study.send("/candidates", "Boiling,price,logp,weight\n6,99,5,4"))
        assert download_vectors(study) == [[1, 2, 3], [4, 5, 6]]
        assert study.get("/candidates")["candidates"][1]["data"] == {"price": "99"}


def test_rows_without_ids_are_not_added_twice(pool):
    table = "name,a,b\nfirst,1,2\nsecond,3,4\n"
    parse_response(pool.send("/candidates", table))
    for repeated in (table, "b,a,name\n2,1,first\n6,5,third"):
        assert_problem(pool.send("/candidates", repeated), 409, "duplicate_rows", "duplicates=add")
    assert_problem(pool.send("/candidates", *encode_npy(np.array([[1, 2], [3, 4]]))), 409, "duplicate_rows")
    parse_response(pool.send("/candidates", "name,a,b\nisomer,1,2"))
    parse_response(pool.send("/candidates", *encode_npy(np.array([[3, 4], [7, 8], [9, 9]]))))
    assert parse_response(pool.send("/candidates?duplicates=add", table)) == {"added": 2, "candidates": 8}


def test_results_are_imported_by_candidate_and_survive_a_spreadsheet(pool):
    parse_response(pool.send("/candidates", "id,a,b,data\n001,1,2,0.30000000000000004\n002,3,4,2\n003,5,7,3"))
    (asked,) = pool.ask()
    table = "candidate,value\n" + "".join(f"{name},1\n" for name in ("001", "002", "003"))
    assert import_table(pool, table) == (2, 1, 0, 0)
    assert pool.get("/trials/0")["candidate"] == asked["candidate"]
    assert import_table(pool, table) == (0, 0, 3, 0)
    assert_problem(pool.send("/trials", "candidate,value\n001,2"), 409, "already_told", "row 2")
    assert import_table(pool, format_csv(round_cells(parse_csv(pool.download("/trials.csv"))))) == (0, 0, 3, 0)
