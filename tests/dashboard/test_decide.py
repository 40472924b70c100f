"""The recommendation, the model's answers and the charts."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.actions import (
    MARKUP,
    REACTION,
    check_page,
    fill_fields,
    get_button,
    get_card,
    get_field,
    get_trial_card,
    on_both_devices,
    open_study,
)
from tests.support.api import parse_response


def click_marker(page, marker):
    marker.scroll_into_view_if_needed()
    box = marker.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def compute_yield(heat, solvent):
    return 90 - (heat - 70) ** 2 / 50 - 8 * (solvent == "THF")


@on_both_devices
def test_the_answers_are_those_of_the_server(page, server, create_study):
    study = create_study(parameters=REACTION, direction="maximize")
    open_study(page, server, study, "decide")
    expect(get_card(page, "Progress")).to_contain_text("There is no result yet")
    generator = np.random.default_rng(0)
    points = [{"heat": generator.uniform(20, 100), "solvent": REACTION[1]["values"][index % 2]} for index in range(24)]
    parse_response(
        study.send(
            "/trials",
            trials=[{"params": point, "value": compute_yield(**point) + generator.normal()} for point in points],
        )
    )
    expected, card = study.get("/recommendation"), get_card(page, "Recommendation")
    expect(card).to_contain_text(expected["stop"]["reason"])
    shown = re.findall(r"\d+\.?\d*", card.locator(".estimates").inner_text().replace("95%", ""))
    assert [float(text) for text in shown] == pytest.approx(
        [expected[key] for key in ("mean", "low", "high")], abs=0.06
    )
    expect(get_button(card, f"Open trial {expected['trial']}")).to_be_visible()
    expect(get_card(page, "Alternatives").locator("tbody tr")).to_have_count(len(expected["alternatives"]))
    expect(get_card(page, "Which parameters matter").locator("dt")).to_have_text(["heat", "solvent"])
    expect(get_card(page, "Effect of each parameter").get_by_role("img")).to_have_count(2)
    expect(get_card(page, "How well the model fits").locator("[data-trial]")).to_have_count(24)
    card = get_card(page, "What if")
    fill_fields(card, {"solvent": "THF"})
    get_button(card, "Find the best for the empty fields").click()
    expect(card.locator(".settings")).to_contain_text("THF")
    fill_fields(card, {"heat": "50"})
    get_button(card, "Predict").click()
    expect(card.locator(".settings")).to_have_count(0)
    assert float(card.locator(".figure").inner_text()) == pytest.approx(compute_yield(50, "THF"), abs=3)
    check_page(page, "decide")


@on_both_devices
def test_the_front_marks_infeasible_points_and_opens_its_trials(page, server, create_study):
    outcomes = [
        {"name": MARKUP, "direction": "maximize"},
        {"name": "cost", "direction": "minimize"},
        {"name": "waste", "max": 5},
    ]
    study = create_study(outcomes=outcomes)
    readings = [(1, 1, 0), (2, 2, 0), (3, 4, 0), (1, 3, 0), (5, 0.5, 9)]
    names = [outcome["name"] for outcome in outcomes]
    rows = [
        {"x": [index / 5, 0, 0], "values": dict(zip(names, values, strict=True))}
        for index, values in enumerate(readings)
    ]
    parse_response(study.send("/trials", trials=rows))
    open_study(page, server, study, "decide")
    card = get_card(page, "Trade-offs")
    expect(card.locator(".plot .best [data-trial]")).to_have_count(3)
    expect(card.locator(".plot .infeasible [data-trial]")).to_have_attribute("data-trial", "4")
    expect(card.get_by_role("listitem").filter(has_text="Infeasible")).to_be_visible()
    expect(page.get_by_text("Calculating")).to_have_count(0)
    check_page(page, "decide-front")
    click_marker(page, card.locator("[data-trial='1']"))
    expect(page.get_by_role("dialog", name="Trial 1")).to_be_visible()
    page.keyboard.press("Escape")
    for key in ("End", "Enter"):
        card.get_by_role("group").press(key)
    expect(page.get_by_role("dialog", name="Trial 4")).to_contain_text("Infeasible")


def test_a_large_chart_shows_the_best_and_the_failed_trial_despite_an_outlier(page, server, create_study):
    study = create_study(parameters=REACTION[:1])
    values = np.random.default_rng(0).uniform(10, 20, 2000)
    values[[777, 1001]] = 5, 8700
    rows = [{"x": [20 + index / 100], "value": value} for index, value in enumerate(values)]
    rows[1333] = {"x": [99], "status": "failed"}
    parse_response(study.send("/trials", trials=rows))
    open_study(page, server, study)
    card = get_card(page, "Progress")
    expect(card.locator(".best [data-trial]")).to_have_attribute("data-trial", "777")
    expect(card.locator(".failed [data-trial]")).to_have_attribute("data-trial", "1333")
    expect(card.locator(".y-tick").last).to_have_text("20")
    expect(card).to_contain_text("Off the scale")
    check_page(page, "run-large")
    get_field(card, "Include outliers in the scale").check()
    expect(card.locator(".y-tick").last).to_have_text("8000")


def test_reported_steps_become_learning_curves(page, server, create_study):
    study = create_study(parameters=REACTION, max_steps=4)
    study.ask(2)
    for step in (1, 2, 3):
        parse_response(study.post("/report", trial=0, step=step, value=1 / step))
    study.tell(trial=0, value=0.3)
    open_study(page, server, study)
    card = get_trial_card(page, 1)
    card.get_by_text("Report an intermediate step").click()
    fill_fields(card, {"Step": "1", "value at this step": "0,9"})
    get_button(card, "Save step").click()
    expect(page.get_by_text("Keep it running")).to_be_visible()
    assert [(report["step"], report["value"]) for report in study.list_trials()[1]["reports"]] == [(1, 0.9)]
    page.get_by_role("link", name="Decide").click()
    expect(get_card(page, "Learning curves").locator(".plot .line")).to_have_count(2)
    expect(page.get_by_text("Calculating")).to_have_count(0)
    get_button(get_card(page, "Progress"), "Open trial 0").click()
    expect(page.get_by_role("dialog").get_by_role("img", name="value by step")).to_be_visible()
    check_page(page, "trial-curve")
