"""Jobs through a real Slurm on loopback."""

import json
import os
import re
import time

import numpy as np
import pytest

import dipole
import kinds
from crashing import is_alive, kill_runtime
from harness import eventually, failure_code, matches
from searching import predictor_script
from slurm import Slurm, program
from studies import PREDICTOR, gated_run, open_gate, quick_run
from test_sandbox import deny_bubblewrap, deny_landlock, sandbox  # noqa: F401


@pytest.fixture(scope="module")
def cluster():
    with Slurm() as cluster:
        yield cluster


@pytest.fixture
def slurm(cluster, agent):
    """The agent's jobs go to the cluster. Each call of a Slurm command is a line of `calls`."""
    agent.env |= cluster.env | {"PATH": f"{agent.folder}/bin{os.pathsep}{agent.env['PATH']}"}
    for name in ["sbatch", "squeue", "scancel", "sacct"]:
        wrap(agent, name, 'exec "$real" "$@"')
    yield cluster
    agent.close()
    cluster.clear()


def wrap(agent, name, script):
    lines = ["#!/bin/sh", f"real={program(name)} here={agent.folder}", f'echo "{name} $*" >> $here/calls', script]
    draft = agent.write("bin/draft", "\n".join(lines))
    draft.chmod(0o755)
    draft.rename(draft.with_name(name))


def calls(agent, name):
    return [line for line in (agent.folder / "calls").read_text().splitlines() if line.startswith(name)]


def configure(agent, *options):
    return agent("executor", "set", "slurm", "--poll-seconds", 1, *options)


def jobs(agent, run, status):
    return [job for job in agent.items(run, "jobs") if job["status"] == status]


def running_job(agent, run):
    """Slurm's id of the job, once its script has begun."""
    [job] = eventually(lambda: [job for job in jobs(agent, run, "running") if agent.output(run, job["id"])])
    return job["queue"]["job_id"]


def sweep_in_the_queue(agent, slurm):
    """The id of a study of nec2c, and Slurm's ids of its sweep's tasks, which wait."""
    wrap(agent, "sbatch", 'case "$*" in *--array*) rm $here/hold && set -- --hold "$@";; esac; exec "$real" "$@"')
    agent.write("hold", "")
    configure(agent, "--work-folder", agent.folder / "scratch 100%j")
    run = agent("run", agent.write("solver.json", json.dumps(dipole.contract())), "--detach")["run_id"]

    def held():
        places = [job["queue"] for job in jobs(agent, run, "queued") if job["queue"]]
        return len(places) == 2 and all(it["reason"] == "JobHeldUser" for it in places) and places

    return run, sorted(place["job_id"] for place in eventually(held))


def test_a_solver_study_survives_a_kill_with_its_sweep_in_the_queue(agent, slurm):
    run, tasks = sweep_in_the_queue(agent, slurm)
    assert tasks == sorted(slurm.queue()) and [task.split("_")[1] for task in tasks] == ["0", "1"]
    before = agent.items(run, "jobs")
    kill_runtime(agent)
    assert agent("status", run)["status"] == "INTERRUPTED"
    # One task ends while nothing follows it, and the other is still waiting afterwards.
    slurm("scontrol", "release", tasks[0])
    eventually(lambda: slurm.queue() == tasks[1:])
    submitted = len(calls(agent, "sbatch"))
    agent("recover", run)
    eventually(lambda: len(jobs(agent, run, "queued")) == 1)
    assert len(calls(agent, "sbatch")) == submitted and len(agent.items(run, "jobs")) == len(before)
    slurm("scontrol", "release", tasks[1])

    state = agent("wait", run)
    assert state["conclusive"] and state["metrics"][0]["value"] >= 0.99
    assert {(job["status"], job["node"]) for job in agent.items(run, "jobs")} == {("succeeded", "localhost")}
    assert len(agent.artifact(run, "sweep.csv").splitlines()) == 1 + 64
    assert not calls(agent, "sacct") and not calls(agent, "scancel")
    eventually(lambda: not matches(agent.folder / "scratch 100%j", "*/*"))


@pytest.mark.parametrize("killed", [False, True])
def test_cancelling_leaves_nothing_in_the_queue_or_the_work_folder(agent, slurm, killed):
    run, _ = sweep_in_the_queue(agent, slurm)
    if killed:
        kill_runtime(agent)
    agent("cancel", run)
    assert agent("wait", run, status=1)["status"] == "CANCELLED"
    assert slurm.queue() == [] and len(jobs(agent, run, "abandoned")) == 2
    eventually(lambda: not matches(agent.folder / "scratch 100%j", "*/*"))


def test_a_predictors_jobs_keep_their_places_through_a_kill(agent, slurm):
    configure(agent)
    run = gated_run(agent)
    running_job(agent, run)
    slurm.hold()
    open_gate(agent)
    eventually(lambda: len(slurm.queue(states="PENDING")) == 2)
    kill_runtime(agent)
    agent("recover", run)
    slurm.release()
    assert agent("wait", run)["status"] == "SUCCESS"
    assert len(calls(agent, "sbatch")) == len(agent.items(run, "jobs")) == 3


def test_a_sweep_keeps_its_finished_tasks_through_a_pause(agent, slurm):
    configure(agent, "--prologue", "[[ $SLURM_ARRAY_TASK_ID != 1 ]] || false")
    run = agent("run", agent.write("solver.json", json.dumps(dipole.contract())), status=1)["run_id"]
    # The study pauses at once, and the other task goes on to its end.
    eventually(lambda: [job["status"] for job in agent.items(run, "jobs")[-2:]] == ["succeeded", "abandoned"])
    before = agent.items(run, "jobs")
    slurm.hold()
    agent("resume", run)
    [again] = eventually(lambda: agent.items(run, "jobs")[len(before) :])
    assert again["title"] == before[-1]["title"]


def test_a_sweep_fits_its_partition_and_after_a_crash_repeats_only_what_was_killed(agent, slurm):
    # Only the reference case is slow, which makes the pilot's mean about a second. This cluster has no control groups,
    # so the solver sends itself the signal that the kernel would send it for want of memory.
    solve = f"""\
        #!/bin/sh
        case $(cat in) in
            0.654321) sleep 4;;
            0.[01]*) [ -e {agent.folder}/apps/tight ] && kill -9 $$;;
        esac
        cat in > out"""
    agent.write("apps/solve", solve).chmod(0o755)
    adapter = dipole.adapter(
        parameters=[{"name": "x", "low": 0.01, "high": 0.99}],
        outputs=[{"name": "y"}],
        command=["solve"],
        output_files=["out"],
        write="def write(parameters, folder, attached): (folder / 'in').write_text(str(parameters['x']))",
        parse="def parse(folder): return {'y': float((folder / 'out').read_text())}",
    )
    reference = {"parameters": {"x": 0.654321}, "outputs": {"y": 0.654321}}
    contract = dipole.contract({"adapter": adapter, "reference": reference, "sweep": {"points": 32}})
    # The pilot and each batch are three jobs. Memory is short after the pilot, and the second batch's solver waits.
    turns = 'case $(grep -c ^sbatch $here/calls) in 4) touch $here/apps/tight;; 8) set -- --hold "$@";; esac'
    wrap(agent, "sbatch", f'{turns}; exec "$real" "$@"')
    configure(agent, "--partition", "minute", "--jobs", 1, "--read-only", agent.folder / "apps")
    run = agent("run", agent.write("solver.json", json.dumps(contract)), "--detach")["run_id"]

    def batches():
        """The sweep's runs of the solver."""
        return [
            job for job in agent.items(run, "jobs") if re.fullmatch(r"solve at \d+ points of the sweep", job["title"])
        ]

    def size(job):
        return int(job["title"].split()[2])

    # A batch's points must start within a quarter of the partition's minute.
    assert size(eventually(batches)[0]) <= 15
    [held] = eventually(lambda: [job for job in batches()[1:] if (job["queue"] or {}).get("job_id")])
    kill_runtime(agent)
    (agent.folder / "apps/tight").unlink()
    agent("recover", run)
    eventually(lambda: batches()[2:])
    first, _, again = batches()[:3]
    assert 0 < size(again) < size(first) / 2
    slurm("scontrol", "release", held["queue"]["job_id"])
    eventually(lambda: len(batches()) > 3)
    assert [job["status"] for job in batches()[:3]] == ["succeeded"] * 3
    assert size(batches()[3]) == min(size(first), 32 - 2 * size(first))


def test_a_node_with_no_sandbox_runs_nothing_and_the_study_waits_for_a_better_one(agent, slurm):
    def restart_the_node(**options):
        slurm.stop("slurmd")
        slurm.start("slurmd", "-D", "-N", "localhost", **options)
        eventually(lambda: "Slurmd PID" in slurm("scontrol", "show", "slurmd", check=False))

    deny_bubblewrap(agent)
    configure(agent)
    restart_the_node(preexec_fn=deny_landlock)
    try:
        state = agent.run_script(predictor_script(PREDICTOR, "print('ran')"), status=1)
    finally:
        restart_the_node()
    assert (state["status"], failure_code(state), agent.output(state)) == ("PAUSED", "EXECUTOR_UNAVAILABLE", "")
    assert "No sandbox" in state["current_terminal_failure"]["message"]
    agent("resume", state["run_id"])
    assert agent("wait", state["run_id"])["budget"]["jobs"]["used"] == 1


def test_a_read_only_path_within_the_sealed_files_is_refused(agent, slurm):
    for number in range(40):
        np.save(agent.write(f"scans/{'ab'[number % 2]}/{number}.npy", b""), np.arange(4) + number)
    configure(agent, "--read-only", agent.folder / "scans/a")
    fields = {"inputs": {"data": "scans"}, "holdout": {"target": "class"}, "steps": [{"capability": "table.train"}]}
    failure = kinds.run(agent, None, "classification", "accuracy >= 0", status=1, **fields)["current_terminal_failure"]
    assert "would show jobs the original of the sealed rows" in failure["message"] and not slurm.queue()


def test_a_submission_that_is_over_the_limit_by_itself_pauses_the_study(agent, slurm):
    """Limits need accounting, which this cluster lacks."""
    wrap(agent, "sbatch", 'echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1')
    configure(agent)
    state = agent.run_script("", status=1)
    assert (state["status"], len(calls(agent, "sbatch"))) == ("PAUSED", 3)
    assert "--jobs" in state["current_terminal_failure"]["hint"]


def test_a_job_waits_while_the_whole_cluster_is_full(agent, slurm):
    """Newer releases say this, after two minutes of trying."""
    said = ["Slurm job queue full, sleeping and retrying", "Batch job submission failed: MaxJobCount limit reached"]
    refuse = "".join(f'echo "sbatch: error: {line}" >&2; ' for line in said)
    wrap(agent, "sbatch", f'[ $(grep -c ^sbatch $here/calls) -gt 3 ] && exec "$real" "$@"; {refuse} exit 1')
    configure(agent)
    assert failure_code(agent.run_script("raise SystemExit(3)", status=1)) == "NONZERO_EXIT"


def test_time_in_the_queue_is_not_charged_and_one_poll_serves_all_jobs(agent, slurm):
    slurm.hold()
    configure(agent)
    runs = [
        quick_run(agent, "", "--detach", job={"timeout_seconds": 100, "memory_mib": 30000})["run_id"] for _ in range(3)
    ]
    for run in runs:
        eventually(lambda run=run: "PENDING (PartitionDown)" in " ".join(agent.state(run)["activity"]))
    began, polls, before = time.monotonic(), len(calls(agent, "squeue")), agent.state(runs[0])
    eventually(lambda: len(calls(agent, "squeue")) >= polls + 3)
    assert len(calls(agent, "squeue")) - polls <= time.monotonic() - began + 1
    assert calls(agent, "squeue")[-1].count("scientific-agent-") == 3
    # An event brings the meter up to date.
    after = agent("budget", runs[0], "--add", "jobs=1")
    assert not after["clock_running"]
    assert after["budget"]["wall_seconds"]["used"] == before["budget"]["wall_seconds"]["used"]
    assert "--mem=20000M --time=7 " in calls(agent, "sbatch")[0]


def test_a_job_gets_its_allocation_and_only_what_the_user_named(agent, slurm, sandbox):  # noqa: F811
    agent.env |= {"LEAK": "1", "SLURM_LEAK": "1", "SBATCH_PARTITION": "absent", "SQUEUE_PARTITION": "absent"}
    library, work = agent.write("apps/data.txt", "from the module").parent, agent.folder / "work"
    prologue = f"""#SBATCH --partition=absent\r
        env > {agent.folder}/outside
        export MODULE_ROOT={library} UNNAMED=1 PYTHONPATH={library} LEAK=${{LEAK:-none}}"""
    named = ["MODULE_ROOT", "PYTHONPATH", "LEAK", "TEXT=$(id) `id` 'a' \"b\""]
    options = [
        "--partition",
        "short",
        "--account",
        "lab",
        "--cpus",
        2,
        "--memory-mib",
        1500,
        "--option=--comment=$(id)",
    ]
    options += ["--work-folder", work, "--prologue", prologue, "--read-only", library]
    agent("executor", "set", *options, *[f"--variable={it}" for it in named])
    look = f"""
import json, os, sys
def walk(root):
    return [name for _, _, names in os.walk(root) for name in names]
print(json.dumps([dict(os.environ), open(os.environ["MODULE_ROOT"] + "/data.txt").read(), sys.path,
                  walk("{work}") + walk("{agent.data}"), os.getcwd()]))
"""
    state = quick_run(agent, look, "--executor", "slurm", job={"gpu": True})
    variables, text, path, seen, place = json.loads(agent.output(state))
    assert (text, seen, variables["LEAK"], variables["TEXT"]) == ("from the module", [], "none", named[3][5:])
    assert (variables["OMP_NUM_THREADS"], variables["CUDA_VISIBLE_DEVICES"]) == ("2", "0") and str(library) in path
    assert (place == "/workspace") == (sandbox == "bubblewrap")
    assert not [name for name in variables if name.startswith(("SLURM", "UNNAMED"))]
    assert "LEAK" not in (agent.folder / "outside").read_text()
    id = agent.items(state, "jobs")[0]["queue"]["job_id"]
    assert f"{id} short lab 2 1500M 5:00 gres:gpu:1 $(id)" in slurm.queue("%i %P %a %C %m %l %b %k", "all")


def test_a_job_that_is_pre_empted_or_loses_its_node_runs_again_at_no_charge(agent, slurm):
    configure(agent)
    run = gated_run(agent, budget={"jobs": 1})
    first = running_job(agent, run)
    slurm("sbatch", "--wait", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
    eventually(lambda: running_job(agent, run) != first)
    # Slurm forgets a job some minutes after its end, and then only its log tells why it ended.
    wrap(agent, "squeue", '"$real" "$@" | grep -v NODE_FAIL; true')
    slurm("scontrol", "update", "NodeName=localhost", "State=DOWN", "Reason=test")
    eventually(lambda: len(jobs(agent, run, "abandoned")) == 2)
    slurm("scontrol", "update", "NodeName=localhost", "State=RESUME", check=False)
    open_gate(agent)
    assert agent("wait", run)["budget"]["jobs"]["used"] == 1
    reasons = [job["failure"]["message"] for job in jobs(agent, run, "abandoned")]
    assert reasons == ["Slurm pre-empted the job.", "The job's node failed."]


def test_slurms_own_limits_and_a_cancel_from_outside_get_their_codes(agent, slurm):
    configure(agent)
    late = gated_run(agent)
    slurm("scontrol", "update", f"JobId={running_job(agent, late)}", "EndTime=now+1")
    cancelled = gated_run(agent)
    slurm("scancel", running_job(agent, cancelled))
    assert failure_code(agent("wait", cancelled, status=1)) == "JOB_STOPPED"
    configure(agent, "--memory-mib", 150)
    hungry = agent.run_script("import time\nblock = b'1' * (300 << 20)\ntime.sleep(500)", status=1)
    assert failure_code(hungry) == "MEMORY_ERROR"
    failure = agent("wait", late, status=1)["current_terminal_failure"]
    assert (failure["code"], failure["message"].split()[0]) == ("JOB_TIMEOUT", "Slurm")


def test_jobs_outlast_a_controller_that_is_away(agent, slurm):
    configure(agent)
    running = gated_run(agent)
    running_job(agent, running)
    unwanted = gated_run(agent)
    running_job(agent, unwanted)
    slurm.stop("slurmctld")
    try:
        agent("cancel", unwanted)
        assert not is_alive(agent.items(unwanted, "jobs")[0]["pid"])
        unsent = quick_run(agent, "", "--detach")["run_id"]
        eventually(lambda: "Unable to contact" in " ".join(agent.state(unsent)["activity"]))
    finally:
        slurm.start("slurmctld", "-D")
    open_gate(agent)
    for run in [running, unsent]:
        assert agent("wait", run)["status"] == "SUCCESS" and not jobs(agent, run, "abandoned")


def test_a_job_that_was_submitted_twice_runs_once(agent, slurm):
    """The reply to the first `sbatch` is lost, and the runtime dies before it has read that to the second."""
    lose_reply = 'echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1'
    die = "kill -9 $PPID"
    steps = f'"$real" "$@"; case $(grep -c ^sbatch $here/calls) in 1) {lose_reply};; 2) {die};; esac'
    wrap(agent, "sbatch", steps)
    slurm.hold()
    configure(agent)
    runtime = agent.address["pid"]
    run = quick_run(agent, "print('ran')", "--detach")["run_id"]
    eventually(lambda: len(slurm.queue()) == 2 and not is_alive(runtime))
    assert agent("status", run)["status"] == "INTERRUPTED"
    agent("recover", run)
    eventually(lambda: "PartitionDown" in " ".join(agent.state(run)["activity"]))
    slurm.release()
    assert agent("wait", run)["status"] == "SUCCESS" and agent.output(run) == "ran\n"
    assert jobs(agent, run, "succeeded") == agent.items(run, "jobs")
    assert len(calls(agent, "sbatch")) == len(agent.items(run, "jobs")) + 1


def test_the_test_names_each_fault_and_a_study_pauses_until_it_is_mended(agent, slurm):
    def fault(*options, wait=100):
        configure(agent, *options)
        return agent("executor", "test", "--wait", wait, status=1)["failure"]["message"]

    assert "nonesuch: command not found" in fault("--prologue", "true\nnonesuch load\ntrue")
    assert "LICENCE had no value on localhost" in fault("--prologue", "", "--variable", "LICENCE")
    slurm.hold()
    # Time enough for a busy machine to submit it.
    assert "PENDING" in fault("--variable", "", wait=6) and not slurm.queue()
    slurm.release()
    assert "invalid partition" in fault("--partition", "absent")

    state = agent.run_script("raise SystemExit(3)", status=1)
    assert (state["status"], failure_code(state)) == ("PAUSED", "EXECUTOR_UNAVAILABLE")
    configure(agent, "--partition", "")
    test = agent("executor", "test")
    assert (test["ok"], test["node"]) == (True, "localhost") and test["sandbox"]
    agent("resume", state["run_id"])
    assert failure_code(agent("wait", state["run_id"], status=1)) == "NONZERO_EXIT"


def test_settings_that_would_change_what_runs_are_refused(agent):
    for options in [
        ["--option=--export=ALL"],
        ["--option=--wrap=id"],
        ["--option=--qos"],
        ["--partition", "a\n#SBATCH --export=ALL"],
        ["--gpus", "a100"],
        ["--cluster", "one,two"],
        ["--cluster", "all"],
        ["--poll-seconds", 0],
        ["--variable", "A B"],
        ["--variable", "HOME=/root"],
        ["--read-only", "/proc/self"],
    ]:
        assert agent.refused("executor", "set", *options)["code"] == "INVALID_REQUEST", options
    agent("executor", "set", "--prologue", "export TOKEN=hush", "--variable", "LICENCE=hush")
    assert "hush" not in json.dumps(agent.get("/diagnostics"))
    agent("stop")
    refusal = agent.refused("run", agent.contract(), "--executor", "slurm", env={"PATH": str(agent.folder)})
    assert refusal["code"] == "EXECUTOR_UNAVAILABLE" and agent("runs")["items"] == []
