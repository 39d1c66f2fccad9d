"""File names in a run directory. They have their own module so that they can be imported without torch."""

RUN_FILE = "run.json"
RECIPE_FILE = "recipe.json"
METRICS_FILE = "metrics.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
TRACE_FILE = "trace.json"
REPORT_FILE = "report.html"
AXIOM_FILE = "axiom{}.toml"
LOG_DIRECTORY = "logs"  # for experiment trackers
