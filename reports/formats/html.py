"""One page that holds the whole report, and needs no network."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from reports.report import Report


def render(report: Report) -> str:
    loader = FileSystemLoader(Path(__file__).parent / "page")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return templates.get_template("report.html").render(report=report)
