"""Times every command and its function, and checks the speed targets.

python benchmarks/speed.py [PART...] [--network FILE] [--test-sets DATA]
"""

import argparse
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import commands
import targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default, all")
    parser.add_argument("--network", type=Path, help="such as bnlearn's link.bif; by default, a random tree")
    parser.add_argument("--test-sets", default="causal-axioms/transitivity")
    options = parser.parse_args()
    graph_path = options.network and options.network.resolve()
    test_data = str(path.resolve()) if (path := Path(options.test_sets)).exists() else options.test_sets
    benchmarks = {  # generators, so only the selected ones run
        "start-up": targets.benchmark_startup(),
        "generating": targets.benchmark_generation(),
        "separating": targets.benchmark_dseparation(graph_path),
        "answering": targets.benchmark_inference(test_data),
        "graph-size": targets.benchmark_graph_size(),
        "training": targets.benchmark_training(),
        "scaling": targets.benchmark_scaling(),
        "solving": targets.benchmark_solvers(),
    }
    all_parts = [*benchmarks, *commands.SIZES]
    if unknown := set(options.parts) - set(all_parts):
        parser.error(f"the parts are {', '.join(all_parts)}, not {unknown.pop()}")

    with TemporaryDirectory() as temp_directory, chdir(temp_directory):
        for part in options.parts or all_parts:
            if part in benchmarks:
                for description, value, target in benchmarks[part]:
                    print(f"{value:8.2f}  {description} (target: {target})", flush=True)
                continue
            for name, usage, function_seconds in commands.iter_timings(commands.SIZES[part]):
                command = f"command {usage.seconds:6.2f} s {usage.peak_megabytes:6,.0f} MB"
                print(f"{part:<6} {name:<21} {command}   function {function_seconds:7.3f} s", flush=True)


if __name__ == "__main__":
    main()
