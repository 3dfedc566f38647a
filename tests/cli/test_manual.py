"""The manual names only pages, imports, commands and options that exist."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from sartor_cli.commands import app_for
from sartor_cli.main import ON_CLUSTER

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda x: x.name
)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


def test_links_imports_and_commands(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target), target

    exec("\n".join(re.findall(r"^from .+", code(page, "python"), re.MULTILINE)), {})

    for line in re.findall(r"(?:^|/|(?<!-n) )sartor (\w[^#\n]*)", code(page, "sh"), re.MULTILINE):
        words = line.replace(ON_CLUSTER, "").split()
        command = get_command(app_for(words))
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {x for option in command.params for x in (*option.opts, *option.secondary_opts)}
        assert {x for x in words if x.startswith("-")} <= options, line
