"""A backend for matplotlib in which `plt.show()` adds the open figures to the cell's result, as in a notebook."""

from matplotlib.backends.backend_agg import FigureCanvasAgg

from scientific_agent.kernel.figures import draw_open

FigureCanvas = FigureCanvasAgg


def show(*, block: bool | None = None) -> None:
    draw_open()
