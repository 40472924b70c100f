"""Fitting a global model of each outcome to all results."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from grape_core.acquisition.global_surrogate import GlobalSurrogate, OutcomeModel
from grape_core.config.global_search import GlobalSearchConfig
from grape_core.models.global_fit import OutcomeData, fit_global_model
from grape_core.models.global_gp import GlobalGP
from grape_core.models.global_prior import GlobalPrior
from grape_core.models.transfer import TransferMean
from grape_core.objectives.ranking import compute_penalized_values, find_pareto_rows
from grape_core.observations import Observations, Origin
from grape_core.options import SearchOptions
from grape_core.search.context import SearchContext

_FIT_NAME = "global"


def update_global_surrogate(context: SearchContext) -> tuple[SearchContext, GlobalSurrogate]:
    """Return the global surrogate, conditioned on the pending points. It is fitted at its first use in a call."""
    if (surrogate := context.global_surrogate) is None:
        context, surrogate = _fit_surrogate(context)
        context = replace(context, global_surrogate=surrogate)
    return context, surrogate.condition_on_pending(context.recent_pending)


def select_training_rows(
    observations: Observations, options: SearchOptions, config: GlobalSearchConfig, max_size: int
) -> Observations:
    """Return at most `max_size` rows, best first: the best ones and others spread over time, without clusters."""
    values = compute_penalized_values(observations, options).nan_to_num(torch.finfo(torch.float64).max)
    values = values.masked_fill(observations.is_failed, torch.inf)
    if options.objective_count > 1 and not observations.is_failed.all():
        successful = (~observations.is_failed).nonzero()[:, 0]
        values = values.index_fill(0, successful[find_pareto_rows(observations[successful], options)], -torch.inf)
    rows = values.argsort(stable=True)
    if len(rows) > max_size:
        best_count = round(config.best_training_fraction * max_size)
        others = rows[best_count:].sort().values
        others = others[torch.linspace(0, len(others) - 1, max_size - best_count, dtype=torch.float64).long()]
        rows = torch.cat([rows[:best_count], others])
    selected = observations[rows]
    is_local = selected.origins == Origin.LOCAL
    if not is_local.any():
        return selected
    is_close = torch.cdist(selected.x, selected.x) < config.cluster_radius * math.sqrt(selected.x.shape[1])
    is_comparable = selected.is_failed[:, None] == selected.is_failed
    return selected[~(is_local & (is_close & is_comparable).tril(-1).any(1))]


def _fit_surrogate(context: SearchContext) -> tuple[SearchContext, GlobalSurrogate]:
    config, options, observations = context.config.global_search, context.options, context.observations
    recent = observations[-context.config.local_model.drift_window_size :] if options.drift else observations
    size = np.clip(config.max_training_numbers // context.space.dim, *config.training_size_range)
    rows = select_training_rows(recent, options, config, int(size))
    fitter = _OutcomeFitter(context)
    outcomes = [fitter.fit_outcome(rows, column) for column in range(options.column_count)]
    surrogate = GlobalSurrogate(fitter.prior, rows, outcomes, fitter.fit_failure(rows))
    # A failed or pruned trial leaves its value uncertain, but another evaluation there would end the same way.
    surrogate = surrogate.condition_on_pending(rows.x[rows.is_failed | ~rows.is_eligible])
    counts = {**context.state.fit_result_counts, _FIT_NAME: len(observations)}
    return context.update_state(global_hyperparameters=fitter.hyperparameters, fit_result_counts=counts), surrogate


class _OutcomeFitter:
    """Fits the models of one ask, each from its row of the stored hyperparameters, and collects the new rows.

    The rows are the failure model's, then for each column this study's and each source's.
    """

    def __init__(self, context: SearchContext) -> None:
        config = context.config.global_search
        self._context, self._config = context, config
        self.prior = GlobalPrior(context.space.axis_layout, context.config.global_model)
        stored, previous_count = context.state.global_hyperparameters, context.state.fit_result_counts.get(_FIT_NAME, 0)
        shape = (1 + context.options.column_count * (1 + len(context.sources)), self.prior.size)
        self._is_first_fit = stored.shape != shape
        self.hyperparameters = stored.new_zeros(shape) if self._is_first_fit else stored.clone()
        new_count = max(len(context.observations) - (0 if self._is_first_fit else previous_count), 0)
        self._step_count = min(math.ceil(new_count / config.results_per_newton_step), config.max_newton_steps)

    def fit_failure(self, rows: Observations) -> OutcomeModel | None:
        """Return None if none of `rows` failed."""
        if not rows.is_failed.any():
            return None
        labels = 2 * rows.is_failed.double() - 1
        zeros = torch.zeros_like(labels)
        data = OutcomeData(self.prior.encode_points(rows.x), labels, zeros, zeros, can_warp=False)
        return self._fit_row(0, self.prior, data, self._step_count)

    def fit_outcome(self, rows: Observations, column: int) -> OutcomeModel:
        """Sources give the model its prior mean, and the parameters that it expects to matter."""
        row, data = 1 + column * (1 + len(self._context.sources)), self._select_data(rows, column)
        if not (sources := self._fit_sources(column, row + 1)):
            return self._fit_row(row, self.prior, data, self._step_count)
        config, fitted = self._context.config.transfer, torch.cat([source.hyperparameters for source in sources])
        prior = self.prior.center_on_relevances(config.relevance_weight * fitted.mean(0))
        mean = TransferMean.fit_weights(sources, data.points, data.values, config)
        outcome = self._fit_row(row, prior, replace(data, prior_means=mean.predict_mean(data.points)), self._step_count)
        return replace(outcome, prior_mean=mean)

    def _fit_sources(self, column: int, first_row: int) -> list[GlobalGP]:
        """A source's results never change, so its hyperparameters are fitted once."""
        context, models = self._context, []
        step_count = self._config.max_newton_steps * self._is_first_fit
        for row, source in enumerate(context.sources, first_row):
            measured = source.select_measured(column)
            if len(measured) >= self._config.initial_count:
                size = context.config.transfer.max_training_size
                rows = select_training_rows(measured, context.options, self._config, size)
                models.append(self._fit_row(row, self.prior, self._select_data(rows, column), step_count).model)
        return models

    def _select_data(self, rows: Observations, column: int) -> OutcomeData:
        """If no row has `column`, one row of value 0 gives a model that prefers no point."""
        options, measured = self._context.options, rows.select_measured(column)
        rows = measured if len(measured) else rows[:1]
        values: Tensor = rows.values[:, column].nan_to_num()
        # A front needs the objectives' high values too, and a limit or a target may lie anywhere in the range.
        can_warp = column == 0 and options.objective_count == 1 and not options.target_columns
        points = self.prior.encode_points(rows.x)
        return OutcomeData(points, values, rows.sem[:, column], torch.zeros_like(values), can_warp)

    def _fit_row(self, row: int, prior: GlobalPrior, data: OutcomeData, step_count: int) -> OutcomeModel:
        model, warp = fit_global_model(prior, self.hyperparameters[row].clone(), data, step_count)
        self.hyperparameters[row] = model.hyperparameters[0]
        return OutcomeModel(model, warp)
