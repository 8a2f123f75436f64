"""Where a trial's figures are kept."""

MEASURES = "trial_measures.json"
"""In the trial's adapter, until the checks are added to them."""
