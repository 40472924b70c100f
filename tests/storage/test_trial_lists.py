"""Sorting, filtering and paging of trials."""

import pytest

from tests.support.api import assert_problem, parse_response, wait_until
from tests.support.records import parse_csv

OUTCOMES = [{"name": "yield", "direction": "maximize"}, {"name": "impurity", "max": 5}]


@pytest.fixture
def study(create_study):
    study = create_study(parameters=[{"name": "heat", "low": 0, "high": 9}], outcomes=OUTCOMES)
    rows = [
        {"x": [5], "values": {"yield": 50, "impurity": 1}, "note": "Très BIEN"},
        {"x": [1], "status": "failed", "note": "100%"},
        {"x": [4], "values": {"yield": 90, "impurity": 8}},
        {"x": [3], "values": {"yield": 70, "impurity": 2}},
        {"x": [2], "values": {"yield": 80}},
        {"x": [6], "values": {"yield": 75, "impurity": 0}, "excluded": True},
        {"x": [7], "values": {"yield": 9.9e37, "impurity": 3}},
    ]
    parse_response(study.send("/trials", trials=rows))
    return study


def list_numbers(study, **query):
    """Return the numbers on all pages, having checked `total`."""
    numbers, cursor = [], 0
    while cursor is not None:
        page = study.get("/trials", limit=3, cursor=cursor, **query)
        numbers += [trial["trial"] for trial in page["trials"]]
        cursor = page["next"]
    assert page["total"] == len(numbers) + query.get("offset", 0)
    return numbers


def test_trials_are_sorted_and_filtered(study):
    for query, expected in [
        ({}, [0, 1, 2, 3, 4, 5, 6]),
        ({"reverse": True, "offset": 2}, [4, 3, 2, 1, 0]),
        ({"sort": "value"}, [3, 0, 6, 2, 4, 5, 1]),
        ({"sort": "value", "reverse": True}, [5, 4, 2, 6, 0, 3, 1]),
        ({"sort": "values.impurity"}, [5, 0, 3, 6, 2, 1, 4]),
        ({"sort": "params.heat", "status": "complete"}, [4, 3, 2, 0, 5, 6]),
        ({"feasible": True, "excluded": False}, [0, 3, 6]),
        ({"feasible": False}, [2]),
        ({"excluded": True}, [5]),
        ({"search": "TRÈS b"}, [0]),
        ({"search": "%"}, [1]),
        ({"sort": "value", "status": "pending"}, []),
    ]:
        assert list_numbers(study, **query) == expected, query
    assert study.get()["best"]["trial"] == 3
    assert_problem(study.client.get(f"/studies/{study.name}/trials?sort=params.x"), 422, "invalid_input", "sort")


def test_best_follows_an_edit_of_the_study(study):
    parse_response(study.send("", outcomes=[{"name": "impurity", "max": 9}]))
    assert study.get()["best"]["trial"] == study.list_trials(sort="value")[0]["trial"] == 2
    parse_response(study.send("", parameters=[{"name": "heat", "low": 4.5}]))
    assert study.get()["best"]["trial"] == 0


def test_an_expired_trial_awaits_its_result_until_it_is_abandoned(create_study):
    study = create_study(budget=3)
    parse_response(study.post("/ask", count=2, lease_seconds=0.05))
    parse_response(study.post("/ask", lease_seconds=1000))
    assert [trial["expired"] for trial in wait_until(lambda: study.list_trials(status="abandoned"))] == [True, True]
    assert not study.tell(trial=1, status="abandoned")["expired"]
    assert (list_numbers(study, awaiting=True), list_numbers(study, awaiting=False)) == ([0, 2], [1])
    assert [row["trial"] for row in parse_csv(study.download("/trials.csv?awaiting=true"))] == ["0", "2"]
    assert parse_response(study.send("/trials", study.download("/trials.csv")))["unchanged"] == 3
    assert len(study.ask(3)) == 2
    assert not study.tell(trial=0, value=3)["expired"]
    assert study.get()["best"]["trial"] == 0
