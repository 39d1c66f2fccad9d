"""What an iterated transformer has learned, shown on one validation example."""

from collections.abc import Iterator, Sequence

from propter.models.trace import Trace
from propter.reporting.report.elements import Plot, Section
from propter.reporting.report.plots import create_figure, format_name
from propter.studies.results import RunGroup

_MAX_SECTIONS = 3  # a study may have many cells
_MAX_HEADS = 4  # of each layer


def iter_trace_sections(groups: Sequence[RunGroup]) -> Iterator[Section]:
    traces = [(group.name, trace) for group in groups if (trace := group.runs[0].trace)]
    for number, (name, trace) in enumerate(traces[:_MAX_SECTIONS], start=1):
        plots = [
            Plot(f"iterations-{number}", "Token states and P(yes) by iteration", _plot_activity(trace)),
            *(
                Plot(f"attention-{layer}-{number}", f"The {layer} layer's heads", _plot_heads(trace, layer))
                for layer in trace.attention
            ),
        ]
        yield Section(f"Inside the model, on one validation example: {name}", plots)


def _plot_activity(trace: Trace) -> str:
    title = "Distance of each token's state from its input"
    with create_figure(title, 5.6) as (axes, svg):
        axes.imshow(list(zip(*trace.activity, strict=True)), cmap="Blues", aspect="auto", vmin=0)
        axes.grid(False)
        axes.set_yticks(range(len(trace.tokens)), _format_tokens(trace), fontsize=7)
        labels = [f"{number}\n{p_yes:.2f}" for number, p_yes in enumerate(trace.p_yes, start=1)]
        axes.set_xticks(range(len(labels)), labels, fontsize=7)
        axes.set_xlabel("Iteration, and P(yes) after it")
    return svg.getvalue()


def _plot_heads(trace: Trace, layer: str) -> str:
    heads, indices = trace.attention[layer][:_MAX_HEADS], range(len(trace.tokens))
    title = f"Attention with the {layer} bias (a row is a query)"
    with create_figure(title, 5.6, grid_size=2) as (grid, svg):
        for axes in grid.flat[len(heads) :]:
            axes.remove()
        for number, (axes, weights) in enumerate(zip(grid.flat, heads, strict=False), start=1):
            axes.imshow(weights, cmap="Blues", vmin=0, vmax=1)
            axes.grid(False)
            axes.set_title(f"Head {number}", fontsize=8)
            axes.set_xticks(indices, _format_tokens(trace), rotation=90)
            axes.set_yticks(indices, _format_tokens(trace))
            axes.tick_params(labelsize=min(7, 130 / len(indices)), length=0)
    return svg.getvalue()


def _format_tokens(trace: Trace) -> list[str]:
    return [format_name(token, max_length=12) for token in trace.tokens]
