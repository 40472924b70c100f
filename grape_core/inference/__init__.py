"""Statistical answers about a study's results. Nothing here changes the search. docs/answers.md has the method.

    warp, sampling, components, posterior   the Bayesian model of one outcome, in warped units
    outcome_model, study_model              the same in the outcomes' units, for all outcomes
    recommendation, stopping, effects, gradient   the answers

Points are in the search space's coordinates, and every objective is minimized. Shapes: n results, d axes, k outcomes,
m points to predict, s components of a posterior mixture.
"""
