import os
import signal
import subprocess
import sys
import time

import pytest

from nextbell.core import workers as module
from nextbell.core.workers import WorkerDied, Workers, free_workers, side_by_side
from nextbell.experiment.run import evaluate

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def meeting(folder, then):
    """Work that waits until two processes have taken an item each."""

    def work(item):
        (folder / str(os.getpid())).touch()
        while len(list(folder.iterdir())) < 2:
            time.sleep(0.01)
        return then(item)

    return work


@on_linux
def test_two_processes_share_the_items_and_the_order_stays(tmp_path):
    outputs = side_by_side(meeting(tmp_path, lambda i: (i, os.getpid())), range(5), 2, "")
    assert [item for item, _ in outputs] == list(range(5))
    assert len({process for _, process in outputs}) == 2


def test_a_killed_worker_costs_only_its_own_item():
    with Workers(lambda i: os.kill(os.getpid(), signal.SIGKILL) if i == 1 else i, 2) as pool:
        first, lost, *rest = pool.outcomes(range(4))
    assert isinstance(lost, WorkerDied) and [first, *rest] == [0, 2, 3]


@pytest.mark.parametrize("pause", [0.002, 0.2])
def test_a_worker_that_dies_between_batches_costs_nothing(pause):
    with Workers(lambda _: os.getpid(), 2) as pool:
        (worker,) = pool.outcomes([0])
        os.kill(worker, signal.SIGKILL)
        time.sleep(pause)
        assert all(type(pid) is int and pid != worker for pid in pool.outcomes(range(4)))


def test_a_workers_error_is_raised_with_its_traceback_and_the_work_is_not_done_again():
    parent = os.getpid()

    def only_in_a_worker(_):
        return 1 / (os.getpid() == parent)

    with pytest.raises(ZeroDivisionError) as raised:
        side_by_side(only_in_a_worker, range(4), 2, "")
    assert "only_in_a_worker" in str(raised.value.__cause__)


def test_without_forks_workers_are_new_processes_that_start_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(module, "can_fork", lambda: False)
    assert free_workers() == 1
    outputs = side_by_side(lambda i: (lambda: i, os.getpid()), range(3), 2, "")
    assert [(item(), pid != os.getpid()) for item, pid in outputs] == [(i, True) for i in range(3)]


@on_linux
@pytest.mark.parametrize("system", ["", "os.getppid = lambda: 7"], ids=["linux", "as on Windows"])
def test_workers_end_when_their_command_is_killed(system):
    code = (
        f"import os, time; from nextbell.core.workers import side_by_side; {system}\n"
        "side_by_side(lambda _: (os.write(1, b'%d\\n' % os.getpid()), time.sleep(60)), 'ab', 2, '')"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as command:
        workers = [int(command.stdout.readline()) for _ in range(2)]
        command.kill()
        command.communicate(timeout=30)  # The pipe closes once no worker holds it.
    assert command.pid not in workers


@pytest.mark.parametrize("chain", ["model=lstm denoiser=eemd", "tuner=random model=lightgbm"])
def test_forecasts_do_not_depend_on_the_number_of_workers(chain, setup_of):
    setup = setup_of(*chain.split(), "split.refit_every=50")
    one, three = (evaluate(setup, final=True, workers=workers) for workers in (1, 3))
    assert one.predictions.equals(three.predictions)
    assert one.pending.equals(three.pending)
