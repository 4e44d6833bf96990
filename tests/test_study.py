"""The guide "From an idea to a table" works exactly as it is written."""

import re
import shlex
import sys
from pathlib import Path

import pandas as pd
import yaml

from nextbell import load
from nextbell.core.config_tree import value_at

GUIDE = (Path(__file__).parents[1] / "docs" / "study.md").read_text("utf-8")


def test_the_guides_commands_give_a_table_that_compiles(nextbell, pdflatex, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, code in re.findall(r"(?ms)^```(?:python|yaml)\n# (\S+)\n(.*?)^```", GUIDE):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code, "utf-8")
    printed = []
    for command in re.findall(r"(?ms)^```sh\n(.*?)^```", GUIDE):
        status, out, err = nextbell(*shlex.split(command.replace("\\\n", " "))[1:])
        assert status == 0, err
        printed.append(out)
    sys.modules.pop("parts")

    assert printed[0].endswith(" dataset=sp500_sample,planted seed=0,1 tuned=searches/mine\n")
    assert len(pd.read_csv("searches/mine/trials.csv")) == 4
    mine = yaml.safe_load(Path("searches/mine/best.yaml").read_text())
    expected = {
        "full": mine,
        "no_denoiser": {key: mine[key] for key in mine.keys() - {"denoiser.width"}},
        "no_selector": {key: mine[key] for key in mine.keys() - {"feature_selector.keep"}},
        "rival": yaml.safe_load(Path("searches/rival/best.yaml").read_text()),
    }
    runs = [load(file.parent) for file in Path("ablation").glob("*/run.json")]
    assert len(runs) == 16
    for run in runs:
        values = expected[run.options["arm"]]
        assert run.chosen == values == {key: value_at(run.config, key) for key in values}
        assert run.tuning_trials == 4

    table = Path("ablation/table.tex").read_text("utf-8")
    assert all(words in table for words in ("GatedNet", r"S\&P 500", "4 trials"))
    assert list(Path("ablation/figures").glob("*learning-curves.pdf"))
    pdflatex(r"\input{ablation/table.tex}")
