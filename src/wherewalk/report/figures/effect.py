"""The difference map of a scenario."""

from matplotlib.figure import Figure

from wherewalk.report.figures.city import draw_changes
from wherewalk.report.figures.style import literal, panels, styled
from wherewalk.validate.paired import Effect

_TITLES = ("Working hours", "Nights and days off")


@styled()
def difference_maps(effects: list[Effect]) -> Figure:
    """For each scenario, where records are gained and lost."""
    figure, axes = panels(len(effects), 2, height=4)
    for row, effect in enumerate(effects):
        titles = [f"{literal(effect.name)}: {one.lower()}" if len(effects) > 1 else one for one in _TITLES]
        draw_changes(axes[2 * row : 2 * row + 2], titles, effect.grid, *effect.maps)
    return figure
