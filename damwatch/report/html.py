"""Reports as single HTML files that open with no network."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from damwatch.records import iso
from damwatch.report import words


def environment(package: str) -> jinja2.Environment:
    """For a package's `templates` folder. Users' text stays text."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


templates = environment("damwatch.report")
templates.filters["when"] = lambda time: iso(time)[:16].replace("T", " ").removesuffix(" 00:00")
templates.filters["figure"] = lambda number: f"{number:.3g}"
templates.globals["words"] = words


def write(path: Path, template: str, **context: Any) -> None:
    from plotly.offline import get_plotlyjs

    saving = files(__package__).joinpath("static/saving.js").read_text(encoding="utf-8")
    page = templates.get_template(template).render(plotly=get_plotlyjs(), saving=saving, **context)
    path.write_text(page, encoding="utf-8")
