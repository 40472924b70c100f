"""Any sequence of requests, against a simple model of a study."""

import uuid

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.support.api import FUZZ_EXAMPLE_COUNT, StudyClient, parse_response

RESULTS = st.sampled_from(
    [("complete", 1.0), ("complete", -2.5), ("complete", 0.0), ("failed", None), ("abandoned", None)]
)
KEYS = st.none() | st.sampled_from("abcdef")


class StudyMachineClient(RuleBasedStateMachine):
    def __init__(self, client):
        super().__init__()
        self.study, self.budget, self.paused = StudyClient.create(client, uuid.uuid4().hex, budget=6), 6, False
        self.trials, self.responses = [], {}

    def send_request(self, path, key, status, /, **body):
        """Return the reply, if the request is a new one that should succeed."""
        response = self.study.post(path, key=key, **body)
        if key in self.responses:
            request, reply = self.responses[key]
            assert (
                parse_response(response) == reply
                if request == (path, body)
                else parse_response(response, 409)["code"] == "key_reused"
            )
            return None
        reply = parse_response(response, status)
        if status == 200 and key:
            self.responses[key] = (path, body), reply
        return reply if status == 200 else None

    @rule(count=st.integers(1, 3), key=KEYS)
    def ask_trials(self, count, key):
        if reply := self.send_request("/ask", key, 200, count=count):
            remaining_count = self.budget - sum(
                trial["asked"] and trial["status"] != "abandoned" for trial in self.trials
            )
            trial_count = 0 if self.paused else max(min(count, remaining_count), 0)
            assert [trial["trial"] for trial in reply["trials"]] == [len(self.trials) + i for i in range(trial_count)]
            assert reply["done"] == (trial_count < count and not self.paused)
            self.trials += [
                {"status": "pending", "value": None, "asked": True, "excluded": False} for _ in range(trial_count)
            ]

    @rule(number=st.integers(0, 7), result=RESULTS, key=KEYS)
    def tell_trial(self, number, result, key):
        trial = self.trials[number] if number < len(self.trials) else None
        is_accepted = trial and (
            trial["status"] in {"pending", "abandoned"} or (trial["status"], trial["value"]) == result
        )
        if self.send_request(
            "/tell", key, 200 if is_accepted else 409 if trial else 404, trial=number, status=result[0], value=result[1]
        ):
            trial["status"], trial["value"] = result

    @rule(x=st.sampled_from([[0, 0, 0], [0.5, 1, 0.25]]), value=st.sampled_from([3.0, -7.0]), key=KEYS)
    def tell_unasked_point(self, x, value, key):
        if self.send_request("/tell", key, 200, x=x, value=value):
            self.trials.append({"status": "complete", "value": value, "asked": False, "excluded": False})

    @precondition(lambda self: self.trials)
    @rule(index=st.integers(0, 7), result=RESULTS, excluded=st.booleans())
    def correct_trial(self, index, result, excluded):
        number = index % len(self.trials)
        parse_response(self.study.send(f"/trials/{number}", status=result[0], value=result[1], excluded=excluded))
        self.trials[number].update(status=result[0], value=result[1], excluded=excluded)

    @rule(budget=st.integers(1, 20), paused=st.sampled_from([False, False, True]))
    def edit_study(self, budget, paused):
        parse_response(self.study.send("", budget=budget, paused=paused))
        self.budget, self.paused = budget, paused

    @invariant()
    def check_stored_trials(self):
        stored = [(trial["status"], trial["value"], trial["excluded"]) for trial in self.study.list_trials()]
        assert stored == [(trial["status"], trial["value"], trial["excluded"]) for trial in self.trials]
        values, best = (
            [value for _, value, excluded in stored if value is not None and not excluded],
            self.study.get()["best"],
        )
        assert (best and best["value"]) == min(values, default=None)


def test_the_server_behaves_as_the_model(client):
    run_state_machine_as_test(
        lambda: StudyMachineClient(client), settings=settings(max_examples=FUZZ_EXAMPLE_COUNT, stateful_step_count=25)
    )
