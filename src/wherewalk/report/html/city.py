"""The page that ``info --report`` writes."""

from collections.abc import Sequence

from wherewalk.city.model.city import City
from wherewalk.formats.write.output import PathLike
from wherewalk.report.figures.city import overview, scenario_figure
from wherewalk.report.html.page import Block, Chart, Heading, Notice, write_page
from wherewalk.report.text import city as describe
from wherewalk.report.text import release


def write_report(path: PathLike, city: City, earlier: Sequence[City]) -> None:
    """Write a page that shows what the model holds, and nothing else."""
    audience = "This page shows only the model, so anyone who may have that may see it."
    if not city.privacy.safe_to_share:
        audience = "Show this page only to those who may see the data that it was made from."
    blocks: list[Block] = [
        Notice(f"This model is {city.privacy}. {audience}", warning=not city.privacy.safe_to_share),
        *release.statement(city, earlier),
        Chart(
            overview(city),
            "The maps are on a logarithmic scale, and leave out the farthest few percent. Commutes are "
            "straight lines. The rhythm says when records are made, in local time."
            + (" All four show the city before its scenario." if city.scenario else ""),
        ),
    ]
    if city.scenario:
        caption = "Red cells gain under the scenario and blue ones lose, as a share of the baseline's total."
        blocks.append(Chart(scenario_figure(city), caption))
    blocks += [Heading("What the model holds"), *describe.sections(city)]
    subtitle = f"Made from {city.notes.get('source', 'an unknown source')}"
    write_page(path, "A city model", blocks, subtitle, city.privacy)
