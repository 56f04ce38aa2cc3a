"""The files in a study's folder. They can be read without Optuna."""

FORMAT_VERSION = 1

DEFINITION = "sweep.json"
BEST = "best.yaml"
PARETO_PATTERN = "pareto-*.yaml"
TRIALS = "trials.csv"


def pareto_file(trial_number: int) -> str:
    return PARETO_PATTERN.replace("*", str(trial_number))


def shown_number(value: float) -> str:
    """As tables of trials show it."""
    return f"{value:.4g}"
