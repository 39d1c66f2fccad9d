"""The results that the papers publish, for comparison with a study's."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from propter.utils import storage
from propter.utils.config import parse_config

REFERENCE_MODELS = ("TS2-NoPE", "GPT-4")
REFERENCE_DESCRIPTION = "Vashishtha et al.'s best model and GPT-4 multi-shot, on their own sets"


@dataclass(frozen=True)
class ReferenceTable:
    """A table of a paper, or a part of one."""

    paper: str
    location: str  # in the paper, such as "table 5"
    columns: tuple[str, ...]
    rows: dict[str, tuple[float, ...]] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return f"{load_reference_results().sources[self.paper]}, {self.location}"

    def get_row(self, name: str) -> dict[str, float]:
        return dict(zip(self.columns, self.rows.get(name, ()), strict=False))


@dataclass(frozen=True)
class ReferenceResults:
    sources: dict[str, str]
    sizes: dict[str, ReferenceTable]  # accuracy against graph size, by family of suites
    tables: dict[str, ReferenceTable]
    transfer_helps: dict[str, bool]  # by glob pattern for a model's label

    def get_transfer_claim(self, model: str) -> bool | None:
        """Return whether transfer is claimed to help `model`, or None if there is no claim about it."""
        for pattern, helps in self.transfer_helps.items():
            if fnmatchcase(model, pattern):
                return helps
        return None


@cache
def load_reference_results() -> ReferenceResults:
    return parse_config(ReferenceResults, storage.read_toml(Path(__file__).with_suffix(".toml")))


def get_accuracies(model: str) -> dict[str, float]:
    """Return the published accuracies of `model`, by the suite that corresponds to each test set."""
    return {
        f"{family}-{size}": value
        for family, table in load_reference_results().sizes.items()
        for size, value in table.get_row(model).items()
    }
