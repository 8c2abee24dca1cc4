//! Interrupts, limits, sleep, and crashes of the kernel, its supervisor and the runtime.

use std::path::PathBuf;
use std::process::Command;

use jobs::{Cell, CellEnding, CellRun, Executor, Input, JobState, Kernel, KernelAbsence, KernelState};
use study::Code;

use crate::lab::{Lab, base_spec, cell, eventually, finish, folders_in};
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![
    a_cell_that_will_not_stop_ends_with_the_kernel,
    memory_is_limited,
    an_idle_kernel_falls_asleep,
    a_stop_ends_the_cell_and_a_restart_empties_the_kernel,
    a_kernel_outlives_its_runtime,
    a_kernel_without_its_supervisor_has_died,
    a_kernel_that_cannot_start_says_why,
];
pub const IN_BOTH_SANDBOXES: &[Test] = tests![an_interrupt_keeps_the_variables];

/// Names the test's folder to a process that is to stand for a runtime until it is killed.
pub const DOOMED_RUNTIME: &str = "TEST_DOOMED_RUNTIME";
const COUNTED: &str = "runs = globals().get('runs', 0) + 1";
const UNTIL_RELEASED: &str = "import os, time\nruns += 10\nprint('waiting')\n\
                              while not os.path.exists('released'): time.sleep(0.01)\nruns";
const FOREVER: &str = "import time\nx = 1; print('begun'); time.sleep(300)\nx = 2";

fn absence(lab: &Lab) -> KernelAbsence {
    let KernelState::Absent(absence) = lab.kernel.state() else { panic!("{:?}", lab.kernel.state()) };
    absence
}

async fn an_interrupt_keeps_the_variables() {
    let lab = Lab::new().await;
    let running = lab.begin(cell("slow", FOREVER)).await;
    assert_eq!(
        (lab.kernel.state(), &*lab.kernel.preview("slow").stdout),
        (KernelState::Busy("slow".into()), "begun\n")
    );
    assert_eq!(lab.kernel.preview("another").stdout, "");
    lab.kernel.interrupt("slow");
    let result = running.await.unwrap();
    assert_eq!((result.ending, &result.state_lost, &*result.stdout), (CellEnding::Interrupted, &None, "begun\n"));
    assert_eq!(result.code_to_replay(FOREVER), "import time\nx = 1; print('begun')");
    assert!(result.error.unwrap().traceback.contains("line 2"));

    // It is for that cell alone, whether it comes late or early.
    lab.kernel.interrupt("slow");
    assert_eq!(lab.value("time.sleep(0.2)\nx").await, "1");
    lab.kernel.interrupt("early");
    assert_eq!(finish(&lab.kernel, &cell("early", "while True: pass")).await.ending, CellEnding::Interrupted);

    let flood =
        finish(&lab.kernel, &Cell { timeout_seconds: 1, ..cell("flood", "while True: print('a' * 9999)") }).await;
    assert!(flood.ending == CellEnding::TimedOut && flood.state_lost.is_none() && flood.stdout.len() < 17_000);
    assert_eq!((lab.value("x").await, lab.kernel.state()), ("1".to_owned(), KernelState::Idle));
}

async fn a_cell_that_will_not_stop_ends_with_the_kernel() {
    let lab = Lab::with(|lab| lab.spec.grace_seconds = 1).await;
    let code = "import time\nopen('outputs/a', 'w').close()\n\
                try: print('deaf'); time.sleep(300)\nexcept BaseException: time.sleep(300)";
    let running = lab.begin(cell("deaf", code)).await;
    lab.kernel.interrupt("deaf");
    let result = running.await.unwrap();
    assert_eq!((result.ending, &*result.stdout, result.outputs.len()), (CellEnding::Interrupted, "deaf\n", 1));
    assert_eq!(result.code_to_replay(code), "");
    assert_eq!(absence(&lab), KernelAbsence::Died(result.state_lost.unwrap()));

    lab.kernel.start(&lab.spec).await.unwrap();
    let crashed = lab.run("import ctypes\nprint('last words')\nctypes.string_at(0)").await;
    assert_eq!((crashed.ending, &*crashed.stdout), (CellEnding::KernelEnded, "last words\n"));
    assert!(crashed.state_lost.unwrap().message.contains("Segmentation fault"));
    assert!(matches!(lab.kernel.run(&cell("next", "1")).await.unwrap(), CellRun::NoKernel(KernelAbsence::Died(_))));
}

async fn memory_is_limited() {
    let lab = Lab::with(|lab| lab.spec.memory_mib = 300).await;
    let refused = lab.run("x = 1\nbytearray(50 << 30)").await;
    assert_eq!((&*refused.error.unwrap().kind, refused.state_lost), ("MemoryError", None));
    let ended = lab.run("import time\nheld = b'a' * (400 << 20)\ntime.sleep(300)").await;
    assert_eq!((ended.ending, ended.state_lost.unwrap().code), (CellEnding::KernelEnded, Code::MemoryError));
}

async fn an_idle_kernel_falls_asleep() {
    let lab = Lab::with(|lab| lab.spec.idle_seconds = 2).await;
    // A cell at work is not idleness.
    let first = cell("first", "import time\ntime.sleep(2.2)\nx = 1\nx");
    assert_eq!(finish(&lab.kernel, &first).await.ending, CellEnding::Completed);
    let (executor, folder) = (Executor::new(&lab.folders), lab.folders.data.join("kernel"));
    eventually(|| matches!(executor.poll(&folder), JobState::Ended)).await;
    assert!(matches!(lab.kernel.run(&cell("next", "x")).await.unwrap(), CellRun::NoKernel(KernelAbsence::Asleep)));
    assert_eq!(finish(&lab.kernel, &first).await.value.as_deref(), Some("1"));

    lab.kernel.start(&lab.spec).await.unwrap();
    assert_eq!(finish(&lab.kernel, &cell("first", "x")).await.error.unwrap().kind, "NameError");
}

async fn a_stop_ends_the_cell_and_a_restart_empties_the_kernel() {
    let lab = Lab::new().await;
    lab.complete("x = 1").await;
    lab.put("data.csv", "a").await.unwrap();
    lab.kernel.restart(&lab.spec).await.unwrap();
    assert_eq!(lab.value("'x' in globals(), __import__('os').listdir('inputs')").await, "(False, [])");

    let running = lab.begin(cell("stopped", FOREVER)).await;
    lab.kernel.stop().await;
    assert_eq!(absence(&lab), KernelAbsence::Stopped);
    let result = running.await.unwrap();
    assert_eq!((result.ending, result.state_lost.unwrap().code), (CellEnding::KernelEnded, Code::JobStopped));
}

pub fn be_a_doomed_runtime(root: PathBuf) -> ! {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let folders = folders_in(&root);
        let kernel = Kernel::new(&folders, folders.data.join("kernel"));
        kernel.start(&base_spec(&folders).await).await.unwrap();
        finish(&kernel, &cell("counted", COUNTED)).await;
        finish(&kernel, &cell("open", UNTIL_RELEASED)).await;
    });
    unreachable!("it is killed first")
}

async fn a_kernel_outlives_its_runtime() {
    let lab = Lab::without_a_kernel().await;
    assert_eq!(absence(&lab), KernelAbsence::NotStarted);
    let mut runtime =
        Command::new(std::env::current_exe().unwrap()).env(DOOMED_RUNTIME, lab.root.path()).spawn().unwrap();
    eventually(|| lab.kernel.preview("open").stdout == "waiting\n").await;
    runtime.kill().and_then(|()| runtime.wait()).unwrap();

    lab.kernel.start(&lab.spec).await.unwrap();
    assert_eq!(lab.kernel.state(), KernelState::Busy("open".to_owned()));
    finish(&lab.kernel, &cell("counted", COUNTED)).await;
    let release = async {
        tokio::task::yield_now().await;
        std::fs::write(lab.folders.data.join("kernel/writable/workspace/released"), "").unwrap();
    };
    let (open, next) = (cell("open", UNTIL_RELEASED), cell("next", "runs + 100"));
    let (open, next, ()) = tokio::join!(finish(&lab.kernel, &open), finish(&lab.kernel, &next), release);
    assert_eq!((&*open.stdout, open.value.as_deref(), next.value.as_deref()), ("waiting\n", Some("11"), Some("111")));
}

async fn a_kernel_without_its_supervisor_has_died() {
    let lab = Lab::new().await;
    let (done, open) = (cell("done", "6 * 7"), cell("open", FOREVER));
    finish(&lab.kernel, &done).await;
    let (executor, folder) = (Executor::new(&lab.folders), lab.folders.data.join("kernel"));
    let first_process = || if let JobState::Running(usage) = executor.poll(&folder) { usage.pid } else { None };
    let kill = async {
        eventually(|| !lab.kernel.preview("open").stdout.is_empty() && first_process().is_some()).await;
        let status = std::fs::read_to_string(format!("/proc/{}/status", first_process().unwrap())).unwrap();
        let supervisor = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim();
        assert!(Command::new("sh").args(["-c", "kill -KILL $0", supervisor]).status().unwrap().success());
    };
    let (run, ()) = tokio::join!(lab.kernel.run(&open), kill);
    assert!(matches!(run.unwrap(), CellRun::NoKernel(KernelAbsence::Died(it)) if it.code == Code::OutcomeUnknown));
    assert_eq!(finish(&lab.kernel, &done).await.value.as_deref(), Some("42"));
}

async fn a_kernel_that_cannot_start_says_why() {
    let mut lab = Lab::without_a_kernel().await;
    lab.spec.linked.push(Input { name: "all".to_owned(), path: lab.root.path().to_owned() });
    assert_eq!(lab.kernel.start(&lab.spec).await.unwrap_err().code, Code::PathRejected);
    assert_eq!(absence(&lab), KernelAbsence::NotStarted);

    lab.spec.linked.clear();
    lab.spec.access.variables.push("PYTHONHASHSEED=nonsense".to_owned());
    let failure = lab.kernel.start(&lab.spec).await.unwrap_err();
    assert!(failure.message.contains("PYTHONHASHSEED"), "{failure}");
}
