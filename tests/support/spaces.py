"""Random search spaces, and an independent statement of which `params` a definition allows."""

import math


def list_values(parameter):
    """Return all values of a choice or an int."""
    return parameter.get("values") or list(range(int(parameter["low"]), int(parameter["high"]) + 1))


def is_allowed(fields, params):
    """Return whether `params` meets the bounds, retired values, forbidden combinations and constraints of `fields`."""
    for parameter in fields["parameters"]:
        if (value := params.get(parameter["name"])) is None:
            continue
        if value in parameter.get("retired", []):
            return False
        if "low" in parameter and not parameter["low"] <= value <= parameter["high"]:
            return False
    for entry in fields["forbidden"]:
        if all(params.get(name) in values for name, values in entry.items()):
            return False
    for constraint in fields["constraints"]:
        total = sum(weight * params.get(name, 0) for name, weight in constraint["weights"].items())
        low, high = constraint.get("min"), constraint.get("max")
        if not (-math.inf if low is None else low) - 1e-9 <= total <= (math.inf if high is None else high) + 1e-9:
            return False
    return True


def draw_subset(rng, items, max_size):
    """Return 1 to `max_size` of `items`."""
    return [items[index] for index in rng.permutation(len(items))[: rng.integers(1, max_size + 1)]]


def draw_combination(rng, parameters):
    """Return a random value of `when`, or an entry of `forbidden`."""
    return {each["name"]: draw_subset(rng, list_values(each), 2) for each in draw_subset(rng, parameters, 2)}


def draw_discrete_parameter(rng, name):
    """Return an int, or a plain, ordered or embedded choice, which may have a retired value."""
    kind = rng.integers(5)
    if kind < 2:
        low = int(rng.integers(1, 4))
        return {"name": name, "type": "int", "low": low, "high": low + int(rng.integers(1, 4)), "log": bool(kind)}
    values = [f"{name}v{index}" for index in range(rng.integers(1, 5))]
    parameter = {"name": name, "type": "choice", "values": values}
    if kind == 3:
        parameter |= {"ordered": True, "order": [str(value) for value in rng.permutation(values)]}
    if kind == 4:
        parameter["vectors"] = rng.integers(2, size=(len(values), 2)).tolist()
    return parameter | ({"retired": values[:1]} if len(values) > 1 and rng.random() < 0.3 else {})


def draw_finite_space(rng):
    """Return the `parameters`, `forbidden` and `constraints` of a small finite space, which may be empty."""
    parameters = []
    for index in range(rng.integers(2, 6)):
        condition = {"when": draw_combination(rng, parameters)} if parameters and rng.random() < 0.5 else {}
        parameters.append(draw_discrete_parameter(rng, f"p{index}") | condition)
    weights = {each["name"]: int(rng.integers(-2, 4)) for each in parameters if each["type"] == "int"}
    low = int(rng.integers(-2, 10))
    has_constraint = weights and rng.random() < 0.6
    return {
        "parameters": parameters,
        "forbidden": [draw_combination(rng, parameters) for _ in range(rng.integers(4))],
        "constraints": [{"weights": weights, "min": low, "max": low + int(rng.choice([0, 6]))}]
        if has_constraint
        else [],
    }
