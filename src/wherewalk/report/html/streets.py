"""The page of ``tracks --streets --report``."""

from wherewalk.core.privacy import Privacy
from wherewalk.core.sections import Section
from wherewalk.formats.write.output import PathLike
from wherewalk.report.figures.streets import hours_figure, morning_figure
from wherewalk.report.html.network import opening
from wherewalk.report.html.page import Chart, write_page
from wherewalk.streets.traffic import LinkTraffic


def write_traffic_page(
    path: PathLike, traffic: LinkTraffic, sections: list[Section], name: str, privacy: Privacy
) -> None:
    """The morning first, then the rest of the day, then the tables."""
    caption = (
        "The morning's busiest hour: trips of all modes, in both directions. Grey streets have none. "
        "Everybody takes the quickest path on empty streets, so nobody avoids a jam."
    )
    blocks = opening(privacy, Chart(morning_figure(traffic), caption))
    blocks += [
        Chart(hours_figure(traffic), "Six hours, on one scale. --traffic writes all 24 as GeoJSON."),
        *sections,
    ]
    write_page(path, f"Traffic of {name}", blocks, privacy=privacy)
