"""A site with accounts, whose limits and second cluster need Slurm's database."""

import json
import re

import pytest

import dipole
from crashing import kill_runtime
from harness import eventually, failure_code
from slurm import site


@pytest.fixture(scope="module")
def clusters():
    with site("MaxArraySize=2\n", brief="MaxWall=2", narrow="MaxTRESPerUser=cpu=1") as clusters:
        yield clusters


@pytest.fixture
def other(clusters, agent):
    """The agent's jobs go from the login node to the site's other cluster."""
    login, other = clusters
    agent.env |= login.env
    agent("executor", "set", "slurm", "--poll-seconds", 1, "--cluster", "other")
    yield other
    agent.close()
    other.clear()


def test_a_job_stays_with_its_cluster_through_a_change_of_settings_and_a_kill(agent, other):
    other.hold()
    run = agent.run_script("", "--detach", status=0)["run_id"]
    eventually(other.queue)
    agent("executor", "set", "--cluster", "")
    kill_runtime(agent)
    agent("recover", run)
    eventually(lambda: "PartitionDown" in " ".join(agent.state(run)["activity"]))
    agent("cancel", run)
    assert agent("wait", run, status=1)["status"] == "CANCELLED" and other.queue() == []


@pytest.mark.parametrize(
    ("qos", "setting", "reason"),
    [("brief", "--minutes", "QOSMaxWallDurationPerJobLimit"), ("narrow", "--cpus", "QOSMaxCpuPerUserLimit")],
)
def test_a_job_that_no_wait_would_start_pauses_the_study(agent, other, qos, setting, reason):
    agent("executor", "set", f"--option=--qos={qos}", "--minutes", 3, "--cpus", 2)
    state = agent.run_script("raise SystemExit(3)", status=1)
    assert (state["status"], failure_code(state)) == ("PAUSED", "EXECUTOR_UNAVAILABLE")
    assert reason in state["current_terminal_failure"]["message"] and other.queue() == []
    agent("executor", "set", setting, 1)
    agent("resume", state["run_id"])
    assert failure_code(agent("wait", state["run_id"], status=1)) == "NONZERO_EXIT"


def test_a_job_waits_at_the_users_limit_while_another_of_theirs_runs(agent, other):
    theirs = other("sbatch", "--parsable", "--qos=narrow", "--mem=10", "--output=/dev/null", "--wrap=sleep 600")
    eventually(lambda: other.queue(states="RUNNING"))
    agent("executor", "set", "--option=--qos=narrow", "--memory-mib", 1000)
    run = agent.run_script("raise SystemExit(3)", "--detach", status=0)["run_id"]
    eventually(lambda: "QOSMaxCpuPerUserLimit" in " ".join(agent.state(run)["activity"]))

    def listings():
        return sum(map(int, re.findall(r"REQUEST_JOB_(?:USER_)?INFO .*count:(\d+)", other("sdiag"))))

    # Each look is two listings, and five looks alone would end the wait.
    before = listings()
    eventually(lambda: listings() >= before + 12)
    other("scancel", theirs)
    assert failure_code(agent("wait", run, status=1)) == "NONZERO_EXIT"


def test_a_sweep_is_split_into_arrays_that_the_cluster_takes(agent, other):
    agent("executor", "set", "--jobs", 3)
    contract = dipole.contract({"sweep": {"points": 96}})
    run = agent("run", agent.write("solver.json", json.dumps(contract)), "--detach")["run_id"]

    def tasks():
        assert agent.state(run)["status"] == "RUNNING"
        jobs = [job for job in agent.items(run, "jobs") if job["title"].startswith("nec2c") and "sweep" in job["title"]]
        return len(jobs) >= 3 and all(job["status"] == "succeeded" for job in jobs[:3]) and jobs[:3]

    assert [job["queue"]["job_id"].partition("_")[2] for job in eventually(tasks)] == ["0", "1", ""]
