//! What closing the window does to running studies.

use std::sync::Arc;

use serde::de::IgnoredAny;
use study::{Action, Result};
use tauri::{Manager, Window, WindowEvent};
use tauri_plugin_dialog::{DialogExt, MessageDialogButtons, MessageDialogKind, MessageDialogResult};

use crate::activity::{self, Activity};
use crate::runtime::Runtime;

/// Studies belong to the runtime and would go on spending unseen, so the user decides. Those of another
/// machine are there to go on without this one.
pub fn confirm(window: &Window, event: &WindowEvent) {
    if let WindowEvent::CloseRequested { api, .. } = event
        && window.state::<Activity>().is_busy()
        && window.state::<Arc<Runtime>>().remote_host().is_none()
    {
        api.prevent_close();
        let window = window.clone();
        std::thread::spawn(move || match settle_studies(&window) {
            Ok(()) => window.app_handle().exit(0),
            Err(failure) => {
                let message = format!("{}\n\n{}", failure.message, failure.hint);
                window.dialog().message(message).kind(MessageDialogKind::Error).parent(&window).show(|_| ());
            }
        });
    }
}

fn settle_studies(window: &Window) -> Result<()> {
    const PAUSE: &str = "Pause";
    const CANCEL: &str = "Cancel the studies";
    let client = window.state::<Arc<Runtime>>().connect()?;
    if activity::moving_runs(&client)?.is_empty() && activity::running_benchmarks(&client)?.is_empty() {
        return Ok(());
    }
    // Dismissing the dialog counts as its last button, so that one changes nothing.
    let buttons = MessageDialogButtons::YesNoCancelCustom(PAUSE.into(), CANCEL.into(), "Keep going".into());
    let question = "Studies can keep going in the background, within their budgets, after the window has closed.";
    let dialog = window.dialog().message(question).title("Studies are still running").buttons(buttons).parent(window);
    let (action, verb) = match dialog.blocking_show_with_result() {
        MessageDialogResult::Custom(label) if label == PAUSE => (Action::Pause, "pause"),
        MessageDialogResult::Custom(label) if label == CANCEL => (Action::Cancel, "cancel"),
        _ => return Ok(()),
    };
    // Some may have ended while the dialog was open, and one that is closing ends by itself.
    let runs = activity::moving_runs(&client)?.into_iter().filter(|run| run.standing.actions[&action].enabled);
    // A benchmark can only be paused.
    let benchmarks = activity::running_benchmarks(&client)?.into_iter().map(|id| format!("/benchmarks/{id}/stop"));
    let routes = runs.map(|run| format!("/runs/{}/{verb}", run.run_id)).chain(benchmarks);
    // Each is told, whatever the others reply.
    let replies: Vec<_> = routes.map(|route| client.post::<IgnoredAny>(&route, &()).map(drop)).collect();
    replies.into_iter().collect()
}
