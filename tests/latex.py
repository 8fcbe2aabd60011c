"""Compiling exported tables with pdflatex."""

import shutil
import subprocess

import pytest

needs_pdflatex = pytest.mark.skipif(
    not shutil.which("pdflatex"), reason="pdflatex is not installed"
)


def assert_compiles(folder, *tables):
    inputs = "".join(rf"\input{{{table}}}" for table in tables)
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}"
        rf"\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    compiled = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stdout
