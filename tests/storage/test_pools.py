"""Studies that choose among given candidates."""

import json

import numpy as np
import pytest

from tests.support.api import assert_problem, encode_npy, parse_response


def list_candidates(vectors, prefix="p"):
    return [
        {"id": f"{prefix}{i}", "vector": vector, "data": {"text": f"number {i}"}} for i, vector in enumerate(vectors)
    ]


@pytest.fixture
def small_pool(create_study):
    study = create_study(pool={"dim": 2}, start="p3", direction="maximize")
    vectors = [[0, 7], [1, 7], [2, 7], [2, 7], [4.5, 7], [5, 7], [6, 7], [6, 7]]
    assert parse_response(study.send("/candidates", candidates=list_candidates(vectors))) == {
        "added": 8,
        "candidates": 8,
    }
    return study


def test_each_candidate_comes_once_with_its_data_and_then_the_pool_is_done(small_pool):
    (first,) = small_pool.ask()
    assert (first["candidate"], first["data"], first["stage"], first["x"]) == (
        "p3",
        {"text": "number 3"},
        "start",
        None,
    )
    assert small_pool.tell(candidate="p3", value=0, data={"sample": 9})["data"] == {"text": "number 3", "sample": 9}
    parse_response(small_pool.send("/candidates/withdraw", ids=["p0"]))
    assert sorted(small_pool.run_turns(lambda name: int(name[1]), 10)) == ["p1", "p2", "p4", "p5", "p6", "p7"]
    assert parse_response(small_pool.post("/ask")) == {
        "trials": [],
        "done": True,
        "reason": "the pool has no untried candidate",
    }
    assert small_pool.get()["best"]["candidate"] == "p7"
    assert small_pool.get("/recommendation")["candidate"] in {"p6", "p7"}
    parse_response(small_pool.send("/candidates", candidates=list_candidates([[9, 1]], "late")))
    assert small_pool.ask()[0]["candidate"] == "late0"


def test_a_tell_by_candidate_is_checked_like_one_by_trial(small_pool):
    assert small_pool.tell(candidate="p1", value=1) == small_pool.tell(candidate="p1", value=1)
    assert_problem(small_pool.post("/tell", candidate="p1", value=2), 409, "already_told")
    assert_problem(small_pool.post("/tell", candidate="p99", value=2), 404, "candidate_not_found", "p99")
    assert_problem(small_pool.post("/tell", x=[0, 0], value=2), 422, "invalid_input", "candidate")
    told = small_pool.tell(trial=small_pool.ask()[0]["trial"], candidate="p5", value=3)
    assert (told["candidate"], told["suggested"]["candidate"]) == ("p5", "p3")


def test_with_repeats_the_pool_is_never_used_up(create_study):
    study, rng = create_study(pool={"dim": 1}, repeats=True), np.random.default_rng(0)
    parse_response(study.send("/candidates", *encode_npy(np.arange(4)[:, None])))
    assert len(study.run_turns(lambda name: int(name) + rng.normal(0, 0.3), 15)) == 15
    assert study.get("/recommendation")["candidate"] == "0"


@pytest.mark.parametrize(
    ("bad", "status", "words"),
    [
        ({"id": "short", "vector": [1]}, 422, ["'short'", "1 numbers", "2"]),
        ({"id": "nan", "vector": [1, float("nan")]}, 422, ["'nan'", "[1]"]),
        ({"id": "text", "vector": ["1", 2]}, 422, ["'text'", "[0]"]),
        ({"id": "new0", "vector": [1, 2]}, 422, ["'new0'", "2 times"]),
        ({"id": "p2", "vector": [1, 2]}, 409, ["'p2'"]),
    ],
)
def test_an_invalid_chunk_is_named_and_none_of_it_is_stored(small_pool, bad, status, words):
    body = json.dumps({"candidates": [*list_candidates([[1, 2]], "new"), bad]})
    code = "invalid_input" if status == 422 else "candidate_exists"
    assert_problem(small_pool.send("/candidates", body, "application/json"), status, code, *words)
    assert len(small_pool.get("/candidates")["candidates"]) == small_pool.get()["candidates"] == 8


def test_a_nan_in_a_late_block_stores_no_earlier_one(create_study):
    study, vectors = create_study(pool={"dim": 1024}), np.ones((1200, 1024), np.float32)
    vectors[1100, 5] = np.nan
    assert_problem(study.send("/candidates", *encode_npy(vectors)), 422, "invalid_input", "'1100'", "[5]")
    assert_problem(
        study.send("/candidates", encode_npy(vectors)[0][:-9], "application/x-npy"), 422, "invalid_input", "whole"
    )
    assert_problem(study.send("/candidates", *encode_npy(np.array([[{}]]))), 422, "invalid_input", ".npy")
    assert parse_response(study.send("/candidates", *encode_npy(vectors[:1100])))["candidates"] == 1100
    assert len(study.run_turns(int, 8)) == 8  # equal vectors must not break the search


def test_tables_give_the_same_pool_as_json(create_study):
    vectors = np.random.default_rng(0).normal(size=(30, 2)).round(4).tolist()
    from_json, from_tables = create_study(pool={"dim": 2}), create_study(pool={"dim": 2})
    parse_response(from_json.send("/candidates", candidates=list_candidates(vectors)))
    lines = [f"p{i};number {i};{a};{b}".replace(".", ",") for i, (a, b) in enumerate(vectors[:20])]
    parse_response(from_tables.send("/candidates", "\r\n".join(["Reagents", "", "ID;text;a;b", *lines])))
    lines = [f"{b},{a},p{i},number {i}" for i, (a, b) in enumerate(vectors[20:], 20)]
    parse_response(from_tables.send("/candidates", "\n".join(["b,a,id,text", *lines])))
    assert from_tables.get("/candidates") == from_json.get("/candidates")
    first, second = (each.run_turns(lambda name: vectors[int(name[1:])][0], 6) for each in (from_json, from_tables))
    assert first == second
