"""The table of trials, and corrections."""

import re

from playwright.sync_api import expect

from tests.dashboard.actions import (
    MARKUP,
    REACTION,
    check_page,
    fill_fields,
    get_button,
    get_field,
    on_both_devices,
    open_study,
)
from tests.support.api import parse_response


@on_both_devices
def test_a_correction_does_not_revert_a_colleagues(page, server, create_study):
    study = create_study(parameters=REACTION)
    study.tell(params={"heat": 45.2753215001654, "solvent": "THF"}, value=87)
    open_study(page, server, study, "trials")
    get_button(page, "Open trial 0").click()
    dialog = page.get_by_role("dialog")
    fill_fields(dialog, {"heat": "85", "Note": MARKUP})
    parse_response(study.send("/trials/0", value=0.87))
    with page.expect_request(lambda request: request.method == "POST") as sent:
        get_button(dialog, "Save changes").click()
    assert sent.value.post_data_json.keys() == {"params", "note", "revision", "study_id"}
    expect(dialog.get_by_role("alert")).to_contain_text("value: 87 → 0.87")
    check_page(page, "conflict")
    assert study.list_trials()[0]["note"] is None
    get_button(dialog, "Save changes").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    (trial,) = study.list_trials()
    assert (trial["value"], trial["params"]["heat"], trial["note"]) == (0.87, 85, MARKUP)
    get_button(page, "Open trial 0").click()
    expect(dialog.locator(".changes li")).to_have_text(
        [f"Note: \N{EN DASH} → {MARKUP}", "heat: 45.28 → 85", "value: 87 → 0.87"]
    )


def test_a_value_typed_for_a_failed_or_pending_trial_is_stored(page, server, create_study):
    study = create_study(parameters=REACTION)
    study.ask(2)
    study.tell(trial=0, status="failed")
    open_study(page, server, study, "trials")
    dialog = page.get_by_role("dialog")
    for number in (0, 1):
        get_button(page, f"Open trial {number}").click()
        get_field(dialog, "value").fill(f"{number},5")
        page.keyboard.press("Enter")
        expect(page.get_by_role("row", name=f"Open trial {number}")).to_contain_text("Complete")
    assert [trial["value"] for trial in study.list_trials()] == [0.5, 1.5]
    get_button(page, "Open trial 1").click()
    fill_fields(dialog, {"Status": "Failed"})
    get_field(dialog, "Exclude this trial").check()
    get_button(dialog, "Save changes").click()
    expect(page.get_by_role("row", name="Open trial 1")).to_contain_text("FailedExcluded")
    assert study.list_trials()[1]["history"][-1]["value"] == 1.5


def test_the_table_sorts_filters_and_pages_all_trials(page, server, create_study):
    study = create_study(parameters=REACTION[:1], direction="maximize")
    rows = [{"x": [100 - index / 2], "value": 50 + (index * 37 % 120) * 1e-6} for index in range(120)]
    rows[3] = {"x": [20], "status": "failed", "note": "Flask cracked"}
    parse_response(study.send("/trials", trials=rows))
    open_study(page, server, study, "trials")
    first_row = page.locator("tbody tr").first
    expect(first_row).to_contain_text(re.compile("^119"))
    get_button(page, "Next").click()
    expect(first_row).to_contain_text(re.compile("^69"))
    get_button(page, "Best first").click()
    expect(first_row).to_contain_text(f"{study.get()['best']['trial']}CompleteBest")
    values = page.locator("td.strong").all_inner_texts()
    assert len(set(values)) == 50
    get_button(page, "heat").press("Enter")
    expect(first_row).to_contain_text("Flask cracked")
    expect(get_button(page, "heat")).to_be_focused()
    fill_fields(page, {"Search notes": "flask"})
    expect(page.get_by_text("1 to 1 of 1 trial")).to_be_visible()
    check_page(page, "trials")
    fill_fields(page, {"Show": "Complete"})
    expect(page.get_by_text("No trial matches")).to_be_visible()
