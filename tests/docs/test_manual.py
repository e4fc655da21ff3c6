"""The manual says what the product does."""

import importlib.util
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from workbench.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def test_the_generated_references_are_current():
    done = subprocess.run([sys.executable, ROOT / "scripts/references", "--check"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_have_the_options_shown(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / file if file else page
        assert target.is_file() and (not anchor or anchor in anchors(target)), (file, anchor)
    for name, rest in re.findall(r"(?m)(?:^|`)lwb ([a-z]+)([^`\n#|]*)", text):
        command = main.get_command(click.Context(main), name)
        assert command, name
        commands = [command, *getattr(command, "commands", {}).values()]
        known = {"--help", *(flag for each in commands for option in each.params for flag in option.opts)}
        assert set(re.findall(r"(?<= )--[a-z-]+", rest)) <= known, (name, rest)


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name}" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("lwb re", "recipe report resume rewards"),
        ("lwb eval --end", "--endpoint --endpoint-model"),
        ("lwb eval --split t", "test train"),
        ("lwb recipe g", "geometry3k gsm8k"),
        ("lwb run workbench.yaml --set training.max_t", "training.max_tokens"),
        ("lwb status ru", "files"),
        ("lightning-workbench sto", "stop"),
    ],
)
def test_bash_completes(typed, offered):
    words = shlex.split(typed)
    script = f"""
        eval "$(lwb completion bash)"
        compopt() {{ [ "$2" = default ] && echo files; }}
        COMP_WORDS=({typed}) COMP_CWORD={len(words) - 1}
        $(complete -p {words[0]} | sed 's/.*-F //')
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": PATH}, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == offered.split(), done.stderr


@pytest.mark.long
@pytest.mark.training
@pytest.mark.skipif(importlib.util.find_spec("swift") is None, reason="the train extra is not installed")
def test_the_tutorials_commands_work(tmp_path):
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text()))
    env = os.environ | {"PATH": PATH}
    done = subprocess.run(["bash", "-exc", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert "state      finished" in done.stdout and list(tmp_path.glob("sums/runs/first/export/*.safetensors"))
