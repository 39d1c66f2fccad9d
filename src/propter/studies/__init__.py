"""Studies: grids of training runs, and the published results that they are compared with.

The manual and the messages call a study's run a cell. The code calls it a trial.
"""

from typing import Literal

Scale = Literal["smoke", "laptop", "paper"]
