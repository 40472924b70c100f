"""An unreliable network, through a real proxy."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.actions import (
    REACTION,
    fill_fields,
    get_button,
    get_field,
    get_trial_card,
    on_phone,
    open_study,
)


@pytest.mark.parametrize(("device", "fault"), [("desktop", "cut"), ("phone", "502")])
def test_a_write_whose_reply_is_lost_is_sent_again_under_its_key(page, proxy, create_study, fault):
    study = create_study(parameters=REACTION)
    proxy.faults = {"/ask": [fault], "/tell": [fault, fault]}
    open_study(page, proxy, study)
    get_button(page, "Get next trial").click()
    expect(page.get_by_text("Trial 0 is ready")).to_be_visible()
    get_field(page, "value").fill("7")
    get_button(page, "Save result").click()
    expect(get_trial_card(page, 0)).to_contain_text("Trial 0 saved")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert [trial["value"] for trial in study.list_trials()] == [7]
    assert [(len(keys), len(set(keys))) for keys in proxy.keys.values()] == [(2, 1), (3, 1)]


def test_a_delayed_request_times_out_and_is_sent_again(page, proxy, create_study):
    study = create_study(parameters=REACTION)
    proxy.faults = {"/ask": ["delay"]}
    page.clock.install()
    open_study(page, proxy, study)
    get_button(page, "Get next trial").click()
    assert proxy.is_delaying.wait(60)
    page.clock.fast_forward(21_000)
    expect(page.get_by_text("Trial 0 is ready")).to_be_visible()
    assert (len(study.list_trials()), len(proxy.keys["/ask"])) == (1, 2)


def test_a_result_that_is_saved_again_after_a_reload_is_stored_once(page, proxy, create_study):
    study = create_study(parameters=REACTION)
    proxy.faults = {"/tell": ["delay"]}
    open_study(page, proxy, study)
    get_button(page, "Add a result").click()
    fill_fields(page, {"heat": "30", "solvent": "THF", "value": "7"})
    get_button(page, "Save result").click()
    assert proxy.is_delaying.wait(60)
    page.reload()
    get_button(page, "Add a result").click()
    get_button(page, "Save result").click()
    expect(page.get_by_text("Saved as trial 0")).to_be_visible()
    assert (len(study.list_trials()), len(proxy.keys["/tell"])) == (1, 2)


@on_phone
def test_a_draft_survives_an_outage_and_a_reload(page, proxy, create_study):
    study = create_study(parameters=REACTION)
    study.ask()
    open_study(page, proxy, study)
    get_button(page, "Edit settings").click()
    fill_fields(page, {"heat": "85", "value": "7"})
    proxy.is_down = True
    expect(page.get_by_text("No answer from the server")).to_be_visible()
    proxy.is_down = False
    expect(page.get_by_text("No answer from the server")).to_be_hidden()
    page.reload()
    get_button(page, "Save result").click()
    expect(get_trial_card(page, 0)).to_contain_text("Trial 0 saved")
    assert [(trial["params"]["heat"], trial["value"]) for trial in study.list_trials()] == [(85, 7)]
