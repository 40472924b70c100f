"""Asking for trials and entering their results."""

import csv
import io
import re

from playwright.sync_api import expect

from tests.dashboard.actions import (
    MARKUP,
    REACTION,
    check_page,
    fill_fields,
    get_button,
    get_field,
    get_trial_card,
    on_both_devices,
    on_phone,
    open_study,
    upload_text,
)
from tests.support.api import parse_response

START = {"heat": 45.2753215001654, "solvent": "THF"}


@on_both_devices
def test_a_result_is_stored_against_what_was_really_set(page, server, create_study):
    study = create_study(
        parameters=[*REACTION, {"name": "time", "low": 0, "high": 9}], start=START | {"time": 1.23456789}
    )
    open_study(page, server, study)
    get_button(page, "Get next trial").click()
    card = get_trial_card(page, 0)
    expect(card.get_by_text("45.28", exact=True)).to_be_in_viewport()
    expect(get_button(card, "Save result")).to_be_in_viewport(ratio=1)
    check_page(page, "run")
    get_button(card, "Edit settings").click()
    card.get_by_text("Note and standard error").click()
    fill_fields(card, {"heat": "850", "value": "0,87", "Note": MARKUP, "Standard error of value": "0,02"})
    get_button(card, "Save result").click()
    expect(get_field(card, "heat")).to_have_accessible_error_message(re.compile("outside the range 20 to 100"))
    check_page(page, "run-editing")
    get_field(card, "heat").fill("85")
    get_button(card, "Save result").click()
    expect(card).to_contain_text(re.compile(r"Trial 0 saved.*0\.87 ± 0\.02.*heat85"))
    (trial,) = study.list_trials()
    assert trial["params"] == {"heat": 85, "solvent": "THF", "time": trial["suggested"]["params"]["time"]}
    assert (trial["value"], trial["sem"], trial["note"]) == (0.87, 0.02, MARKUP)


@on_phone
def test_a_double_tap_fails_one_trial_and_can_be_undone(page, server, create_study):
    study = create_study(parameters=REACTION)
    study.ask(2)
    open_study(page, server, study)
    first, second = get_trial_card(page, 0), get_trial_card(page, 1)
    get_button(first, "Failed").scroll_into_view_if_needed()
    box, second_top = get_button(first, "Failed").bounding_box(), second.bounding_box()["y"]
    for _ in range(2):
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(first).to_contain_text("Trial 0 saved as failed")
        expect(page.get_by_text("1 failed")).to_be_visible()
    assert abs(second.bounding_box()["y"] - second_top) < 25  # the heading's summary may wrap
    check_page(page, "run-saved")
    assert [trial["status"] for trial in study.list_trials()] == ["failed", "pending"]
    get_button(first, "Undo").tap()
    get_field(first, "value").fill("3")
    get_button(first, "Failed").tap()
    expect(first.get_by_role("alert")).to_contain_text("has no result")
    assert [trial["status"] for trial in study.list_trials()] == ["pending", "pending"]
    get_button(first, "Save result").tap()
    get_button(first, "Undo").tap()
    expect(get_field(first, "value")).to_have_value("3")
    get_button(first, "Save result").tap()
    expect(first).to_contain_text("Trial 0 saved")
    assert study.list_trials()[0]["value"] == 3


def test_a_batch_is_printed_downloaded_and_uploaded(page, server, create_study):
    study = create_study(parameters=REACTION)
    study.tell(params=START, value=1)
    open_study(page, server, study)
    page.get_by_text("Hold settings fixed").click()
    fill_fields(page, {"Batch size": "3", "solvent": "1,4-dioxane"})
    get_button(page, "Get batch").dblclick(force=True)
    expect(page.get_by_role("article")).to_have_count(3)
    page.evaluate("window.print = () => {}")
    get_button(page, "Print").click()
    page.emulate_media(media="print")
    expect(page.get_by_role("row", name="1,4-dioxane")).to_have_count(3)
    expect(page.get_by_role("main")).to_be_hidden()
    page.emulate_media(media="screen")
    with page.expect_download() as download:
        get_button(page, "Download").click()
    sheet = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    writer = csv.DictWriter(file := io.StringIO(), list(sheet[0]))
    writer.writeheader()
    writer.writerows(row | {"value": f"1{row['trial']}"} for row in sheet)
    get_button(page, "Upload results").click()
    upload_text(page, file.getvalue())
    get_button(page, "Import").click()
    expect(page.get_by_text("No trial is waiting")).to_be_visible()
    assert [trial["value"] for trial in study.list_trials()] == [1, 11, 12, 13]


def test_every_pending_and_expired_trial_has_a_form(page, server, create_study):
    study = create_study(parameters=REACTION[:1])
    parse_response(study.post("/ask", lease_seconds=0.01))
    parse_response(study.send("/trials", trials=[{"x": [21.5 + index], "status": "pending"} for index in range(60)]))
    open_study(page, server, study)
    page.get_by_role("button", name="Show more").click()
    expect(get_button(page, "Save result")).to_have_count(61)
    expect(get_trial_card(page, 0)).to_contain_text("Expired")
    get_field(get_trial_card(page, 59), "value").fill("9")
    study.tell(trial=59, value=2)
    study.tell(trial=58, value=2)
    expect(get_trial_card(page, 58)).to_have_count(0)
    expect(get_trial_card(page, 59)).to_contain_text("Someone else has ended this trial with value 2")
    expect(get_field(get_trial_card(page, 59), "value")).to_have_value("9")
    for number in (0, 60):
        get_field(get_trial_card(page, number), "value").fill("5")
        get_button(get_trial_card(page, number), "Save result").click()
        expect(get_trial_card(page, number)).to_contain_text(f"Trial {number} saved")
    assert [trial["trial"] for trial in study.list_trials() if trial["value"] == 5] == [0, 60]


def test_conditional_settings_missing_outcomes_and_moved_equipment(page, server, create_study):
    parameters = [
        REACTION[0] | {"max_move": 2},
        REACTION[1],
        {"name": "dry", "low": 0, "high": 9, "when": {"solvent": ["THF"]}},
    ]
    study = create_study(
        parameters=parameters, outcomes=[{"name": "yield", "direction": "maximize"}, {"name": "cost", "max": 5}]
    )
    open_study(page, server, study)
    get_button(page, "Add a result").click()
    dialog = page.get_by_role("dialog")
    fill_fields(dialog, {"heat": "30", "solvent": "THF", "dry": "4", "yield": "61"})
    check_page(page, "own-result")
    fill_fields(dialog, {"solvent": "1,4-dioxane"})
    expect(get_field(dialog, "dry")).to_have_count(0)
    get_button(dialog, "Save result").click()
    expect(dialog).to_have_count(0)
    page.get_by_text("The equipment was moved").click()
    get_field(page, "heat").fill("95")
    get_button(page, "Get next trial").click()
    expect(get_trial_card(page, 1)).to_be_visible()
    expect(get_field(page, "heat")).to_have_value("")
    own, asked = study.list_trials()
    assert (own["params"], own["values"]) == ({"heat": 30, "solvent": "1,4-dioxane"}, {"yield": 61})
    assert 93 <= asked["params"]["heat"] <= 97


def test_a_spent_budget_is_explained(page, server, create_study):
    study = create_study(budget=1)
    study.ask()
    open_study(page, server, study)
    get_button(page, "Get next trial").click()
    expect(page.locator(".ask .notice")).to_contain_text("budget")
    check_page(page, "run-done")
