"""Self-contained HTML pages: a template, with its scripts and style sheets written into it."""

import base64
import hashlib
import re
from collections.abc import Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from procab.io.writers import printable

REPORT_FOLDER = files("procab.report") / "page"
IMPORT_STATEMENT = re.compile(r'^import [^;]*"(?:[\w.]+/)*([\w-]+\.js)";\n', re.MULTILINE)


class Page(NamedTuple):
    """An HTML document, and the Content-Security-Policy that allows its own script and style."""

    html: str
    policy: str


class PageFiles:
    """The templates, scripts and style sheets of the report, and of a page that builds on it.

    A file is found by its name alone, first in `folders` and then in the report's own.
    """

    def __init__(self, *folders: Traversable) -> None:
        self._folders = (*folders, REPORT_FOLDER)

    def render(self, name: str, values: dict[str, Any], directives: Sequence[str] = ()) -> Page:
        """Fill `NAME.html` with the values, the module `NAME.js` and the style sheet `NAME.css`.

        The page may fetch nothing, unless further `directives` of its policy allow it.
        """
        script = self._bundle(f"{name}.js", set())
        style = "".join(map(self._read, ["base.css", "map.css", f"{name}.css"]))
        policy = "; ".join(
            [
                "default-src 'none'",
                f"script-src 'sha256-{_sha256(script)}'",
                f"style-src 'sha256-{_sha256(style)}'",
                "img-src data:",
                "base-uri 'none'",
                "form-action 'none'",
                *directives,
            ]
        )
        template = self._environment().get_template(f"{name}.html")
        html = template.render(values, script=Markup(script), style=Markup(style), policy=policy)
        return Page(html, policy)

    def _read(self, name: str) -> str:
        path = next(folder / name for folder in self._folders if (folder / name).is_file())
        return path.read_text(encoding="utf-8")

    def _bundle(self, module: str, included: set[str]) -> str:
        """Put the text of each imported module, once, in the place of its import statement.

        The modules then share one scope, so their top-level names must differ.
        """
        if module in included:
            return ""
        included.add(module)
        return IMPORT_STATEMENT.sub(
            lambda statement: self._bundle(statement[1], included), self._read(module)
        )

    def _environment(self) -> jinja2.Environment:
        environment = jinja2.Environment(
            autoescape=True,
            finalize=lambda value: printable(value) if type(value) is str else value,
            loader=jinja2.FunctionLoader(self._read),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["spec"] = _format_or_dash
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        return environment


def _format_or_dash(value: Any, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
