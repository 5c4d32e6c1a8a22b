"""Runs the examples of the manual. `python -m tests.pages [PAGE]...` brings the output that they show up to date.

A `text` block straight after an `sh` or `python` block is what that block prints, on both streams. A line of `...`
stands for any lines, and `...` inside a line for any text, such as a time on the host.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from difflib import SequenceMatcher
from operator import itemgetter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_LINES = r"(?:(?!```).*\n)*"
EXAMPLE = re.compile(
    rf"^```(?P<language>sh|python)\n(?P<code>{_LINES})```\n(?:\n```text\n(?P<shown>{_LINES})```$)?", re.M
)
GAP = "..."
_WIDTH = 120
_ADJACENT = 0.01  # decides between lines that are equally alike
_FIRST_START = re.compile(r"^compiling .*\n", re.M)  # depends on what the cache holds
_SEPARATOR = "\x1e"


def examples_of(page):
    return list(EXAMPLE.finditer(page.read_text("utf-8")))


def lacks_captures(examples):
    return not os.environ.get("SQTT_CAPTURES") and any("SQTT_CAPTURES" in each["code"] for each in examples)


def _as_python(example):
    code = example["code"]
    return f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)" if example["language"] == "sh" else code


def _wrapped(text):
    """Sentences are wrapped to the page's width, and the rows of tables are not."""
    lines = []
    for line in map(str.rstrip, text.splitlines()):
        lines += [line] if "  " in line or not line else textwrap.wrap(line, _WIDTH, break_on_hyphens=False)
    return lines


def run(examples, scratch):
    """The lines that each prints, when they run in order in a scratch copy of the project."""
    for folder in ("examples", "benchmarks", "hwtests", "notebooks", "scripts", "tests"):
        shutil.copytree(ROOT / folder, scratch / folder)
    (scratch / "page.py").write_text(f"\nprint(end={_SEPARATOR!r})\n".join(map(_as_python, examples)), "utf-8")
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    environment["PYTHONUNBUFFERED"] = "1"
    if captures := environment.get("SQTT_CAPTURES"):
        environment["SQTT_CAPTURES"] = str(Path(captures).resolve())
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    child = subprocess.run([sys.executable, "page.py"], cwd=scratch, env=environment, text=True, **streams)
    assert child.returncode == 0, child.stdout[-6000:]
    return [_wrapped(_FIRST_START.sub("", text)) for text in child.stdout.split(_SEPARATOR)]


def _pattern(line):
    return r"(?:.*\n)*?" if line == GAP else ".*".join(map(re.escape, line.split(GAP))) + "\n"


def agrees(shown, printed):
    return bool(re.fullmatch("".join(map(_pattern, shown)), "".join(f"{line}\n" for line in printed)))


def _likeness(shown, printed):
    """Figures and the widths of columns do not count."""
    return SequenceMatcher(None, *(re.sub(r"\b[0-9][0-9,.]*\b| +", "0", line) for line in (shown, printed))).ratio()


def _excerpt(shown, printed):
    """The numbers of the printed lines that are most like the shown ones, in the same order."""
    best = [(0, ())] * (len(printed) + 1)  # within the first so many printed lines
    for old in shown:
        row = best[:1]
        for at, new in enumerate(printed):
            score, chosen = best[at]
            score += _likeness(old, new) + _ADJACENT * (chosen[-1:] == (at - 1,))
            row.append(max(row[-1], best[at + 1], (score, (*chosen, at)), key=itemgetter(0)))
        best = row
    return best[-1][1]


def refreshed(shown, printed):
    if agrees(shown, printed):
        return shown
    kept, lines, done = [line for line in shown if line != GAP], [], 0
    for at in _excerpt(kept, printed) if GAP in shown else range(len(printed)):
        lines += [GAP] * (at > done)
        lines.append(next((old for old in kept if agrees([old], [printed[at]])), printed[at]))
        done = at + 1
    return lines + [GAP] * (done < len(printed))


def refresh(page):
    text, examples = page.read_text("utf-8"), examples_of(page)
    if not any(each["shown"] for each in examples) or lacks_captures(examples):
        return
    with tempfile.TemporaryDirectory() as scratch:
        outputs = run(examples, Path(scratch))
    for example, printed in reversed(list(zip(examples, outputs, strict=True))):
        if example["shown"]:
            lines = "".join(f"{line}\n" for line in refreshed(example["shown"].splitlines(), printed))
            text = text[: example.start("shown")] + lines + text[example.end("shown") :]
    if text != page.read_text("utf-8"):
        page.write_text(text, "utf-8")
        print(f"{page}: rewritten; see that the words round each output still hold")


if __name__ == "__main__":
    for each in map(Path, sys.argv[1:] or PAGES):
        refresh(each)
