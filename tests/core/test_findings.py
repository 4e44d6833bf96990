import json
import pickle
from dataclasses import replace

import pytest

from nextbell.core.findings import Code, Finding, Severity, with_code
from nextbell.experiment.run import evaluate
from nextbell.runs.store import records

IDLE = Finding("seed did nothing.", Code.IDLE_SETTING, settings=["seed"])
VOID = Finding("A plug-in's own.", "own_code", Severity.VOID)


def parts(finding):
    return finding.text, finding.code, finding.severity, finding.settings


@pytest.fixture(scope="module")
def run(setup_of):
    return replace(evaluate(setup_of()), warnings=(IDLE, VOID, "Plain."), findings=("A note.",))


def test_a_finding_is_its_text_and_keeps_its_code_in_another_process():
    assert IDLE == "seed did nothing." and json.dumps(IDLE) == '"seed did nothing."'
    assert parts(pickle.loads(pickle.dumps(IDLE))) == parts(IDLE)
    assert with_code(Code.IDLE_SETTING, ["seed did nothing.", VOID]) == []


def test_codes_are_stored_with_a_run(run, tmp_path):
    records.save(run, tmp_path)
    loaded = records.load(tmp_path)
    assert [parts(one) for one in (*loaded.warnings, *loaded.findings)] == [
        ("seed did nothing.", "idle_setting", "warning", ("seed",)),
        ("A plug-in's own.", "own_code", "void", ()),
        ("Plain.", "other", "warning", ()),
        ("A note.", "other", "note", ()),
    ]


def test_a_run_that_was_stored_without_codes_gets_the_plain_one(run, tmp_path):
    records.save(run, tmp_path)
    about = json.loads((tmp_path / "run.json").read_text())
    del about["codes"]
    (tmp_path / "run.json").write_text(json.dumps(about))
    warnings = records.load(tmp_path).warnings
    assert warnings == run.warnings and {one.code for one in warnings} == {"other"}
