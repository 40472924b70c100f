"""Creating, editing, copying and deleting studies, imports, and the list of studies."""

import io
import re
import uuid

import openpyxl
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
    on_phone,
    open_study,
    upload_text,
)
from tests.support.api import StudyClient, parse_response


def get_group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def start_new_study(page, server):
    study = StudyClient(server.client, uuid.uuid4().hex)
    page.goto(f"{server.url}/#new")
    get_field(page, "Study name").fill(study.name)
    return study


@on_both_devices
def test_choices_and_bounds_are_stored_as_typed(page, server):
    study = start_new_study(page, server)
    fill_fields(get_group(page, "Parameter 1"), {"Name": MARKUP, "From": "0", "To": "1.000"})
    get_button(page, "Add a parameter").click()
    fill_fields(get_group(page, "Parameter 2"), {"Name": "solvent", "Kind": "Choice"})
    fill_fields(page, {"Value 1": "THF", "Value 2": "1,4-dioxane"})
    get_button(page, "Create study").click()
    expect(get_field(page, "To")).to_have_accessible_error_message(re.compile("Type 1 or 1000"))
    expect(get_field(page, "To")).to_be_focused()
    check_page(page, "editor")
    page.reload()
    expect(get_field(page, "Value 2")).to_have_value("1,4-dioxane")
    get_field(page, "From").fill("0,5")
    page.keyboard.press("Enter")
    expect(get_button(page, "Get next trial")).to_be_visible()
    number, choice = study.get()["parameters"]
    assert (number["name"], number["low"], number["high"]) == (MARKUP, 0.5, 1000)
    assert choice["values"] == ["THF", "1,4-dioxane"]


def test_typed_numbers_are_read_like_cells_of_a_table(page, server, create_study):
    study = create_study(parameters=REACTION[:1])
    page.goto(server.url)
    cells = ["1,5", "\N{MINUS SIGN}2.5e-3", "1 234,5", "1.234,56", "1,234.56", "1'000", "0,125", ".5", "1,2,3", "0x10"]
    typed = page.evaluate(
        """async cells => {
            const { parseNumber } = await import("./static/lib/numbers.js");
            return cells.map(cell => { try { return parseNumber(cell) } catch { return null } });
        }""",
        cells,
    )
    replies = [study.send("/trials?dry_run=true", f"heat;value\n50;{cell}\n") for cell in cells]
    assert typed == [reply.json()["preview"][0]["trial"]["value"] if reply.is_success else None for reply in replies]
    assert typed.count(None) == 2


def test_every_kind_of_parameter_outcome_and_rule_has_a_form(page, server, create_study):
    source = create_study(parameters=REACTION[:1], outcomes=[{"name": "viscosity", "direction": "minimize"}])
    study = start_new_study(page, server)
    ligand, heat, base = (get_group(page, f"Parameter {number}") for number in (1, 2, 3))
    fill_fields(ligand, {"Name": "ligand", "Kind": "Choice"})
    get_field(ligand, "Value 1").evaluate(
        """field => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", "XPhos\\t0.5\\t12\\r\\nSPhos\\t0.7\\t9\\r\\n");
            field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
        }"""
    )
    get_button(page, "Add a parameter").click()
    heat.get_by_text("More options").click()
    fill_fields(heat, {"Name": "heat", "From": "20", "To": "100", "Step (optional)": "5", "Start at": "40"})
    get_button(page, "Add a parameter").click()
    fill_fields(base, {"Name": "base", "Kind": "Choice", "Value 1": "NaH", "Value 2": "KOH"})
    get_button(page, "Add a parameter").click()
    fill_fields(
        wait := get_group(page, "Parameter 4"), {"Name": "wait", "Kind": "Whole number", "From": "1", "To": "9"}
    )
    wait.get_by_text("More options").click()
    get_button(wait, "Add a condition").click()
    fill_fields(wait, {"Only applies when": "ligand"})
    get_field(wait, "SPhos").check()
    fill_fields(get_group(page, "Outcome 1"), {"Name": "viscosity", "Goal": "Hit a target", "Target": "50"})
    get_button(page, "Add an outcome").click()
    fill_fields(power := get_group(page, "Outcome 2"), {"Name": "power", "At least (optional)": "0.5"})
    get_field(power, "Stay within these limits in every trial").check()
    get_button(page, "Add a constraint").click()
    fill_fields(constraint := get_group(page, "Constraint 1"), {"The total of": "heat", "Is at most": "10"})
    get_button(page, "Add a forbidden combination").click()
    fill_fields(forbidden := get_group(page, "Forbidden combination 1"), {"Never when": "ligand", "And": "base"})
    get_field(forbidden, "SPhos").check()
    get_field(forbidden, "NaH").check()
    get_field(base, "Value 1").fill("LiH")
    get_button(page, "Learn from an earlier study").click()
    page.get_by_text("Early stopping, time limit").click()
    fill_fields(page, {"Earlier study 1": source.name, "Steps per trial": "12", "Time limit in minutes": "1,5"})
    get_button(page, "Create study").click()
    expect(constraint.get_by_role("alert")).to_contain_text("No point satisfies constraint 1")  # from the server
    check_page(page, "editor-full")
    get_field(constraint, "Is at most").fill("90")
    get_button(page, "Create study").click()
    page.get_by_role("link", name="Set up").click()
    expect(get_card(page, "Rules")).to_contain_text("Never suggested: ligand is SPhos, and base is LiH")
    check_page(page, "setup")
    stored = study.get()
    assert stored["parameters"][0]["vectors"] == [[0.5, 12], [0.7, 9]]
    assert (stored["parameters"][1]["step"], stored["parameters"][3]["when"]) == (5, {"ligand": ["SPhos"]})
    assert (stored["outcomes"][0]["target"], stored["outcomes"][1]["min"], stored["outcomes"][1]["safe"]) == (
        50,
        0.5,
        True,
    )
    assert (stored["start"], stored["constraints"][0]["max"]) == ({"heat": 40}, 90)
    assert (stored["sources"], stored["max_steps"], stored["lease_seconds"]) == ([source.name], 12, 90)

    page.get_by_role("link", name="Copy").click()
    get_button(page, "Create study").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{study.name} copy")
    copy = StudyClient(server.client, f"{study.name} copy").get()
    assert {field for field in stored if stored[field] != copy[field]} == {"name", "study_id", "created_at"}


def test_an_edit_keeps_trials_and_a_colleagues_change(page, server, create_study):
    study = create_study(parameters=REACTION, direction="maximize")
    study.tell(params={"heat": 30, "solvent": "THF"}, value=7)
    open_study(page, server, study, "setup")
    page.get_by_role("link", name="Edit").click()
    get_field(page, "To").fill("120")
    get_button(page, "Retire THF").click()
    get_button(page, "Add a value").click()
    page.keyboard.type("water")
    get_button(page, "Add an outcome").click()
    fill_fields(get_group(page, "Outcome 2"), {"Name": "cost", "At most (optional)": "5"})
    check_page(page, "editor-edit")
    parse_response(study.send("", budget=33, parameters=[{"name": "heat", "low": 25}]))
    get_button(page, "Save changes").click()
    expect(get_card(page, "Parameters")).to_contain_text("retired: THF")
    get_button(page, "Pause").click()
    expect(get_button(page, "Resume")).to_be_visible()
    stored = study.get()
    heat, solvent = stored["parameters"]
    assert (heat["low"], heat["high"], stored["budget"], stored["paused"]) == (25, 120, 33, True)
    assert solvent["values"] == ["THF", "1,4-dioxane", "water"]
    assert [(outcome["name"], outcome["max"]) for outcome in stored["outcomes"]] == [("value", None), ("cost", 5)]
    assert study.list_trials()[0]["value"] == 7


def test_a_study_is_deleted_after_a_confirmation_and_restored_from_its_download(page, server, create_study):
    study = create_study()
    study.tell(x=[0, 0, 0], value=3)
    open_study(page, server, study, "setup")
    with page.expect_download() as download:
        get_button(page, "Download the whole study").click()
    get_button(page, "Delete").click()
    get_button(page, "Delete for good").click()
    expect(page.get_by_role("alert")).to_contain_text(study.name)
    assert study.get()["counts"]["complete"] == 1
    page.keyboard.type(study.name)
    get_button(page, "Delete for good").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Studies")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Study not found")
    check_page(page, "not-found")
    page.get_by_role("link", name="Go to the list of studies").click()
    get_button(page, "Restore from a file").click()
    archive = {"name": download.value.suggested_filename, "mimeType": "", "buffer": download.value.path().read_bytes()}
    get_field(page, "File").set_input_files(archive)
    get_button(page, "Restore").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(study.name)
    assert study.list_trials()[0]["value"] == 3


@on_phone
def test_an_import_is_previewed_before_anything_is_stored(page, server, create_study):
    study = create_study(parameters=REACTION)
    open_study(page, server, study, "trials")
    get_button(page, "Import results").click()
    dialog = page.get_by_role("dialog")
    upload_text(dialog, "heat;solvent;value;who\n30,5;THF;7;me\n130;1,4-dioxane;8;me\n")
    expect(dialog).to_contain_text("130")
    expect(get_button(dialog, "Import")).to_be_hidden()
    check_page(page, "import-refused")
    get_field(dialog, "Keep rows whose settings are outside the ranges").check()
    expect(dialog.get_by_role("row", name="New trial").first).to_contain_text("30.5")
    expect(dialog).to_contain_text("These columns are ignored: who")
    check_page(page, "import")
    assert study.list_trials() == []
    get_button(dialog, "Import").click()
    expect(page.get_by_text("1 to 2 of 2 trials")).to_be_visible()

    workbook = openpyxl.Workbook()
    for row in [("heat", "solvent", "value"), (30.5, "THF", 7), (60, "THF", 9)]:
        workbook.active.append(row)
    workbook.save(file := io.BytesIO())
    get_button(page, "Import results").click()
    get_field(dialog, "File").set_input_files({"name": "RUNS.XLSX", "mimeType": "", "buffer": file.getvalue()})
    expect(get_field(dialog, "Rows that repeat stored results")).to_be_visible()
    check_page(page, "import-duplicates")
    fill_fields(dialog, {"Rows that repeat stored results": "Skip them: they were imported before"})
    get_button(dialog, "Import").click()
    expect(page.get_by_text("1 to 3 of 3 trials")).to_be_visible()
    assert [trial["value"] for trial in study.list_trials()] == [7, 8, 9]


def test_an_import_asks_for_the_worksheet_and_the_meaning_of_trial_numbers(page, server, create_study):
    study = create_study(parameters=REACTION)
    study.ask()
    workbook = openpyxl.Workbook()
    for sheet, value in ((workbook.active, 1), (workbook.create_sheet("March"), 9)):
        sheet.append(("trial", "heat", "solvent", "value"))
        sheet.append((0, 31.25, "THF", value))
    workbook.save(file := io.BytesIO())
    open_study(page, server, study, "trials")
    get_button(page, "Import results").click()
    dialog = page.get_by_role("dialog")
    get_field(dialog, "File").set_input_files({"name": "runs.xlsx", "mimeType": "", "buffer": file.getvalue()})
    expect(dialog.get_by_role("status").first).to_contain_text("March")
    get_field(dialog, "Worksheet to read").fill("March")
    page.keyboard.press("Enter")
    expect(get_field(dialog, "The file's trial numbers are")).to_be_visible()
    check_page(page, "import-questions")
    fill_fields(dialog, {"The file's trial numbers are": "This study's trials: the file has what was really set"})
    get_button(dialog, "Import").click()
    expect(dialog).to_be_hidden()
    assert [(trial["params"]["heat"], trial["value"]) for trial in study.list_trials()] == [(31.25, 9)]


def test_a_pool_is_created_filled_and_run(page, server):
    study = start_new_study(page, server)
    fill_fields(page, {"Search over": "A list of candidates", "Columns of numbers": "2"})
    get_button(page, "Create study").click()
    get_button(page, "Add candidates").click()
    upload_text(page, f"id,mass,charge,text\nfirst,1,2,plain\nsecond,3,5,{MARKUP}\n")
    get_button(page, "Add").click()
    get_button(page, "Withdraw first").click()
    get_button(page, "Withdraw").click()
    expect(page.get_by_role("row", name="first")).to_contain_text("Withdrawn")
    check_page(page, "setup-pool")
    page.get_by_role("link", name="Run").click()
    get_button(page, "Get next trial").click()
    expect(get_trial_card(page, 0)).to_contain_text(MARKUP)
    get_field(page, "value").fill("4")
    page.keyboard.press("Enter")
    expect(get_trial_card(page, 0)).to_contain_text("Trial 0 saved")
    page.get_by_role("link", name="Decide").click()
    expect(get_card(page, "Recommendation")).to_contain_text("second")
    check_page(page, "decide-pool")
    assert [(trial["candidate"], trial["value"]) for trial in study.list_trials()] == [("second", 4)]


@on_phone
def test_the_list_filters_and_keeps_its_scroll_position(page, server):
    prefix = uuid.uuid4().hex[:8]
    studies = [StudyClient.create(server.client, f"{prefix} {index}") for index in range(30)]
    page.goto(server.url)
    get_field(page, "Search").fill(prefix.upper())
    expect(page.get_by_role("row", name=prefix)).to_have_count(30)
    link = page.get_by_role("link", name=studies[0].name, exact=True)
    link.focus()
    scroll_offset = page.evaluate("scrollY")
    assert scroll_offset > 0
    studies[0].ask()
    expect(page.get_by_role("row").filter(has=link)).to_contain_text("Running")
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == scroll_offset
    page.keyboard.press("Enter")
    expect(get_trial_card(page, 0)).to_be_visible()
    page.go_back()
    expect(page.get_by_role("row", name=prefix).last).to_be_in_viewport()
    check_page(page, "list")
    fill_fields(page, {"Status": "Running"})
    expect(page.get_by_role("row", name=prefix)).to_have_text([re.compile(f"{studies[0].name}.*just now")])


def test_a_long_list_shows_its_newest_studies_and_searches_all(page, server):
    prefix = uuid.uuid4().hex[:8]
    names = [StudyClient.create(server.client, f"{prefix}-{index:03}").name for index in range(203)]
    page.goto(server.url)
    get_field(page, "Search").fill(names[0])
    expect(page.locator("tbody tr:visible")).to_have_text([re.compile(names[0])])
    get_field(page, "Search").fill(prefix)
    expect(page.locator("tbody tr:visible")).to_have_count(200)
    expect(page.get_by_text(names[0])).to_be_hidden()
    get_button(page, "Show more").click()
    expect(page.locator("tbody tr:visible")).to_have_count(203)
    expect(get_button(page, "Show more")).to_be_hidden()
    for name in names:
        server.client.delete(f"/studies/{name}").raise_for_status()
