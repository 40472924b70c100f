"""Data that any release stored opens whole, and its studies continue."""

import json
import shutil
import stat
from pathlib import Path

import pytest

from service.application.administration import back_up_database
from tests.support.api import StudyClient, open_embedded_client, parse_response

FORMAT_DIRECTORIES = sorted(Path(__file__).parent.glob("formats/[0-9]*"))
for_each_format = pytest.mark.parametrize("directory", FORMAT_DIRECTORIES, ids=lambda directory: directory.name)


def assert_contains(actual, expected, path="response"):
    """A later release may add fields to an object."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(actual[name], value, f"{path}.{name}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_contains(*pair, f"{path}[{index}]")
    else:
        assert actual == expected, path


def assert_study_continues(study, expected, caplog):
    """A search state that cannot be read is rebuilt, with a warning."""
    assert_contains(study.list_trials(), expected["trials"])
    (trial,) = study.ask()
    assert (trial["trial"], trial["fallback"]) == (len(expected["trials"]), False)
    assert trial["stage"] != "start"
    assert not caplog.records


def copy_database(source, directory):
    shutil.copy(source, directory / "grape.db")
    return f"sqlite:///{directory}/grape.db"


@for_each_format
def test_a_database_opens_and_can_be_backed_up_while_in_use(directory, tmp_path, caplog):
    url = copy_database(directory / "database.sqlite", tmp_path)
    with open_embedded_client(url) as client:
        for name, expected in json.loads((directory / "expected.json").read_text()).items():
            assert_study_continues(StudyClient(client, name), expected, caplog)
        back_up_database(url, tmp_path / "copy.db")
        studies = parse_response(client.get("/studies"))
    assert len({study["study_id"] for study in studies["studies"]}) == len(studies["studies"])
    with open_embedded_client(f"sqlite:///{tmp_path}/copy.db") as client:
        assert parse_response(client.get("/studies")) == studies


@for_each_format
def test_an_archive_is_restored(directory, client, caplog):
    archive, name = (directory / "mixture.zip").read_bytes(), f"format {directory.name}"
    response = client.post(f"/restore?name={name}", content=archive, headers={"Content-Type": "application/zip"})
    parse_response(response, 201)
    expected = json.loads((directory / "expected.json").read_text())["mixture"]
    assert_study_continues(StudyClient(client, name), expected, caplog)


@for_each_format
def test_keyed_requests_get_their_first_responses_and_studies_can_be_created_again(directory, tmp_path):
    with open_embedded_client(copy_database(directory / "requests.sqlite", tmp_path)) as client:
        before = parse_response(client.get("/studies"))
        for record in json.loads((directory / "requests.json").read_text()):
            request = record["request"]
            response = parse_response(client.post(**request), record["status"])
            assert_contains(response, record["response"])
            if request["url"] == "/studies":  # one of them has been edited since
                again = parse_response(client.post("/studies", json=request["json"]), 200)
                assert again["study_id"] == response["study_id"]
        assert parse_response(client.get("/studies")) == before


@pytest.mark.parametrize(("mode", "expected_mode"), [(0o644, 0o600), (0o660, 0o660)])
def test_the_first_migration_restricts_only_the_default_mode(tmp_path, mode, expected_mode):
    url = copy_database(FORMAT_DIRECTORIES[0] / "requests.sqlite", tmp_path)
    (tmp_path / "grape.db").chmod(mode)
    with open_embedded_client(url) as client:
        StudyClient.create(client)
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [expected_mode] * 3
