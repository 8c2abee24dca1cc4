//! Follows the runtime's stream, to notice a crash, tell the user of a study that has stopped, and keep the computer
//! awake. This is the shell's work because a hidden page's timers are throttled.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use client::{Changed, Client};
use parking_lot::Mutex;
use serde::Deserialize;
use study::{Failure, PlanState, Result, RunState, Status};
use tauri::{AppHandle, Manager};
use tauri_plugin_dialog::{DialogExt, MessageDialogKind};
use tauri_plugin_notification::NotificationExt;

use crate::runtime::Runtime;
use crate::window;

const RETRY: Duration = Duration::from_millis(250);
/// ssh prints a line for each try that it cannot pass on.
const REMOTE_RETRY: Duration = Duration::from_secs(3);
/// Trials run in data directories of their own, so the stream tells nothing of a benchmark.
const LOOK_FOR_BENCHMARKS: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Activity {
    /// The plans and runs that are going on by themselves.
    moving: Mutex<BTreeSet<String>>,
    is_benchmarking: AtomicBool,
    keeps_awake: AtomicBool,
}

impl Activity {
    pub fn is_busy(&self) -> bool {
        !self.moving.lock().is_empty() || self.is_benchmarking.load(Ordering::Relaxed)
    }
}

pub fn moving_runs(client: &Client) -> Result<Vec<RunState>> {
    let [queued, running] =
        [Status::Queued, Status::Running].map(|status| client.list::<RunState>(&format!("/runs?status={status}")));
    Ok(queued?.into_iter().chain(running?).collect())
}

pub fn running_benchmarks(client: &Client) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Benchmark {
        id: String,
    }
    Ok(client.list::<Benchmark>("/benchmarks?running=true")?.into_iter().map(|it| it.id).collect())
}

/// Passes the stream's lines on, and looks for this computer's benchmarks between them.
fn noting_benchmarks(
    app: &AppHandle,
    client: &Client,
    stream: impl Iterator<Item = Option<String>>,
) -> impl Iterator<Item = String> {
    let mut due = Instant::now();
    let look = move |_: &_| {
        if Instant::now() >= due && app.state::<Arc<Runtime>>().remote_host().is_none() {
            note_benchmarking(app, running_benchmarks(client).is_ok_and(|ids| !ids.is_empty()));
            due = Instant::now() + LOOK_FOR_BENCHMARKS;
        }
    };
    stream.inspect(look).flatten()
}

fn note_benchmarking(app: &AppHandle, is_so: bool) {
    change(app, |_| app.state::<Activity>().is_benchmarking.store(is_so, Ordering::Relaxed));
}

pub fn watch(app: AppHandle) {
    std::thread::spawn(move || {
        let (runtime, mut known_token) = (app.state::<Arc<Runtime>>(), None);
        loop {
            let (choice, remote) = (runtime.choices(), runtime.remote_host());
            if let Ok(client) = runtime.connect() {
                let token = Some(client.address().token.clone());
                if token != known_token {
                    known_token = token;
                    check_version(&app, &client, remote.as_deref());
                }
                // The page shows the end of a stream for itself.
                follow(&app, &client, noting_benchmarks(&app, &client, runtime.stream(&client, choice))).ok();
                note_benchmarking(&app, false);
            }
            if runtime.choices() != choice {
                change(&app, BTreeSet::clear);
            } else if remote.is_some() {
                // Most likely the tunnel has dropped, and the studies go on.
                std::thread::sleep(REMOTE_RETRY);
            } else {
                // A runtime that stops interrupts its runs, and the next one will not announce that as a change.
                if !change(&app, std::mem::take).is_empty() {
                    notify(&app, "The runtime stopped", "Its studies were interrupted. Recover them to go on.");
                }
                std::thread::sleep(RETRY);
            }
        }
    });
}

/// Announces the runs that stopped while no stream told of it.
fn catch_up(app: &AppHandle, client: &Client) -> Result<()> {
    let runs: BTreeSet<_> = moving_runs(client)?.into_iter().map(|run| run.run_id).collect();
    for id in change(app, |moving| std::mem::replace(moving, runs.clone())).difference(&runs) {
        if let Ok(run) = client.get::<RunState>(&format!("/runs/{}/state", Client::encode(id))) {
            announce(app, client, id, run.standing.status);
        }
    }
    Ok(())
}

fn follow(app: &AppHandle, client: &Client, stream: impl Iterator<Item = String>) -> Result<()> {
    let mut kind = String::new();
    for (number, line) in stream.enumerate() {
        // The stream is open before the list is read, so that no change falls between them.
        if number == 0 {
            catch_up(app, client)?;
        }
        match line.split_once(':').map(|(field, value)| (field, value.trim_start())) {
            None => kind.clear(),
            Some(("event", "lagged")) => catch_up(app, client)?,
            Some(("event", name)) => kind = name.to_owned(),
            Some(("data", json)) if kind == "changed" => {
                let Changed { id, status } = serde_json::from_str(json).map_err(Failure::internal)?;
                if status.is_moving() {
                    change(app, |moving| moving.insert(id));
                } else if change(app, |moving| moving.remove(&id)) {
                    announce(app, client, &id, status);
                }
            }
            Some(_) => {}
        }
    }
    Ok(())
}

fn change<T>(app: &AppHandle, edit: impl FnOnce(&mut BTreeSet<String>) -> T) -> T {
    let activity = app.state::<Activity>();
    let result = edit(&mut activity.moving.lock());
    // Another machine's studies do not need this one.
    let awake = activity.is_busy() && app.state::<Arc<Runtime>>().remote_host().is_none();
    if activity.keeps_awake.swap(awake, Ordering::Relaxed) != awake {
        #[cfg(target_os = "linux")]
        crate::linux::keep_awake(awake);
        #[cfg(not(target_os = "linux"))]
        crate::awake::keep_awake(awake);
    }
    result
}

fn announce(app: &AppHandle, client: &Client, id: &str, status: Status) {
    let route = |kind: &str| format!("/{kind}/{}/state", Client::encode(id));
    let run = client.get::<RunState>(&route("runs")).ok();
    let news = match (status, &run) {
        (Status::AwaitingInput, _) => "It needs your answer.",
        (Status::Success, None) => "The answer is ready.",
        (Status::Success, Some(run)) if run.criteria.is_empty() => "Its estimates are ready.",
        (Status::Success, Some(run)) if run.conclusive => "The criteria were met.",
        (Status::Success, Some(_)) => "The criteria were met, but the verdict is not conclusive.",
        (Status::Failed, _) => "It failed.",
        (Status::BudgetExhausted, _) => "Its budget is used up.",
        (Status::Interrupted, _) => "It was interrupted.",
        // The user brought these about.
        _ => return,
    };
    // The objective goes in the title, because desktops read a notification's body as markup.
    let request = || client.get::<PlanState>(&route("plans")).ok().map(|plan| plan.request);
    if let Some(title) = run.map(|run| run.objective).or_else(request) {
        notify(app, &title.chars().take(80).collect::<String>(), news);
    }
}

fn notify(app: &AppHandle, title: &str, body: &str) {
    if !window::main(app).is_some_and(|window| window.is_focused().unwrap_or(false)) {
        // Not every desktop shows notifications.
        app.notification().builder().title(title).body(body).show().ok();
    }
}

fn check_version(app: &AppHandle, client: &Client, remote: Option<&str>) {
    let (ours, theirs) = (env!("CARGO_PKG_VERSION"), &client.address().version);
    if ours != theirs {
        let (which, advice) = match remote {
            Some(host) => (format!("on {host}"), "Install the same version on both, or use a browser."),
            None => (
                "that is already running".to_owned(),
                "When its studies have ended, run `scientific-agent stop`, and start it again from the app.",
            ),
        };
        let message = format!("This app is version {ours}, and the runtime {which} is version {theirs}. {advice}");
        app.dialog().message(message).title("Versions differ").kind(MessageDialogKind::Warning).show(|_| ());
    }
}
