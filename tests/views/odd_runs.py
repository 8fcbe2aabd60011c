"""What the odd runs hold."""

import math
import re

TAG_NAME = "<img src=x onerror=alert(1)>"
HOSTILE_NAMES = [TAG_NAME, "<!--<script>", "[bold red]loud :smile:", "esc\x1b[2Jape", "=cmd()"]
HOSTILE_KEY = "</script><b>\x1b]0;owned\x07'\"[/x]"
SPIKE, DIP, NAN = 7_777, 12_345, 15_001


def long_log():
    special = {SPIKE: 50.0, DIP: 0.01, NAN: math.nan}
    return [
        {"step": step, "epoch": step / 1000, "loss": special.get(step, 2 + math.sin(step) / 10)}
        for step in range(1, 20_001)
    ]


def uncoloured(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)
