"""Turns chapters into files: each table and figure on its own, and all of them in one page."""

import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from orchestrator.aggregate.document import Block, Figure, Section, Table
from orchestrator.aggregate.figures.style import render
from orchestrator.aggregate.output import layout
from orchestrator.aggregate.output.folder import slug
from orchestrator.aggregate.output.latex import document_latex, table_latex
from orchestrator.aggregate.output.text import table_csv, table_markdown
from orchestrator.contract import StoreError

MOST_ROWS = 300  # on the page; the files have them all
PIXELS_PER_INCH = 128
View = dict[str, Any]


class Page:
    """Collects `files` as sections are added."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.problems: list[str] = []
        self._stems: set[str] = set()

    def section(self, owner: str, section: Section) -> View:
        """What the template needs to show a section. Its `blocks` may be empty."""
        views = [self._block(owner, block) for block in section.blocks if block]
        anchor = self._unique("", owner, section.title)
        return {"title": section.title, "anchor": anchor, "blocks": [view for view in views if view]}

    def finish(self, data_files: Sequence[str], **content: Any) -> None:
        self.files["tables.tex"] = document_latex([n for n in self.files if n.endswith(".tex")]).encode()
        environment = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        template = environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8"))
        page = template.render(content, problems=self.problems, data_files=[*data_files, "tables.tex"])
        self.files["index.html"] = page.encode()

    def _unique(self, folder: str, *parts: str) -> str:
        stem = plain = folder + slug(*parts)
        copies = 1
        while stem in self._stems:
            copies += 1
            stem = f"{plain}-{copies}"
        self._stems.add(stem)
        return stem

    def _block(self, owner: str, block: Block) -> View | None:
        if isinstance(block, Table):
            return self._table(owner, block) if block.rows else None
        if isinstance(block, Figure):
            return self._figure(owner, block)
        return {"kind": "text", "text": block}

    def _table(self, owner: str, table: Table) -> View:
        stem = self._unique("tables/", owner, table.name)
        self.files[f"{stem}.csv"] = table_csv(table).encode()
        self.files[f"{stem}.md"] = table_markdown(table).encode()
        self.files[f"{stem}.tex"] = table_latex(table, stem.removeprefix("tables/")).encode()
        return {
            "kind": "table",
            "table": table,
            "stem": stem,
            "groups": layout.heading_groups(table),
            "headings": layout.headings(table),
            "numeric": [layout.is_numeric(table, place) for place in range(len(table.columns))],
            "blocks": layout.blocks(replace(table, rows=table.rows[:MOST_ROWS])),
            "hidden": max(0, len(table.rows) - MOST_ROWS),
        }

    def _figure(self, owner: str, figure: Figure) -> View | None:
        from PIL import Image

        try:
            pdf, png = render(figure)
        except StoreError:
            raise
        except Exception as error:  # the numbers are worth more than one picture
            self.problems.append(f"The figure '{figure.name}' could not be drawn: {error!r}")
            return None
        stem = self._unique("figures/", owner, figure.name)
        self.files |= {f"{stem}.pdf": pdf, f"{stem}.png": png}
        kind, content = "png", png
        if figure.photographic:
            Image.open(io.BytesIO(png)).convert("RGB").save(
                smaller := io.BytesIO(), "JPEG", quality=88, subsampling=0
            )
            kind, content = "jpeg", smaller.getvalue()
        return {
            "kind": "figure",
            "caption": figure.caption,
            "stem": stem,
            "source": f"data:image/{kind};base64,{b64encode(content).decode()}",
            "size": [round(inches * PIXELS_PER_INCH) for inches in figure.inches],
        }
