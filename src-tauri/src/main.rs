//! The desktop shell: one window on the runtime of a data directory, and the acts that only a native app can do.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

mod activity;
#[cfg(not(target_os = "linux"))]
mod awake;
mod closing;
mod commands;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod login;
mod menu;
mod runtime;
mod upload;
mod window;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Parser;
use host::Folders;
use tauri::plugin::TauriPlugin;
use tauri::{Emitter, Manager, Wry};

use activity::Activity;
use runtime::Runtime;
use window::RequestedRoute;

/// The Scientific Agent window.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Where studies and settings are kept.
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Opens at this run.
    #[arg(long, value_name = "RUN_ID")]
    run: Option<String>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    #[cfg(target_os = "linux")]
    linux::avoid_blank_window();
    let arguments = Arguments::parse();
    #[cfg(unix)]
    login::adopt();
    // If it was moved to a disk that is away, the window opens and says so.
    let folders = Folders::as_named(arguments.data_dir)?;
    let folders = folders.followed().unwrap_or(folders);
    let program = std::env::current_exe()?.with_file_name(format!("scientific-agent{}", std::env::consts::EXE_SUFFIX));
    let route = RequestedRoute::default();
    route.set(arguments.run);

    let mut builder = tauri::Builder::default();
    // Only on Linux does the plugin tell data directories apart.
    if cfg!(target_os = "linux") || Folders::locate(None).is_ok_and(|usual| usual.data == folders.data) {
        builder = builder.plugin(one_instance(&folders));
    }
    builder
        .plugin(tauri_plugin_window_state::Builder::new().build())
        .plugin(tauri_plugin_dialog::init())
        .plugin(tauri_plugin_notification::init())
        .manage(Arc::new(Runtime::new(folders, program)))
        .manage(Activity::default())
        .manage(upload::Uploads::default())
        .manage(route)
        .invoke_handler(tauri::generate_handler![
            commands::connection,
            commands::sign_in,
            commands::use_this_computer,
            commands::upload,
            commands::cancel_upload,
            commands::take_route,
            commands::pick_paths,
            commands::save_download,
            commands::reveal,
            commands::open_url,
        ])
        .menu(menu::build)
        .on_menu_event(menu::choose)
        .on_window_event(closing::confirm)
        .setup(|app| {
            // First, so that the runtime starts while the window does.
            activity::watch(app.handle().clone());
            Ok(window::open(app)?)
        })
        .run(tauri::generate_context!())?;
    Ok(())
}

/// A second launch on the same data directory brings up the first one's window. On Linux that takes a session bus;
/// without one, it opens a window of its own on the same runtime.
fn one_instance(folders: &Folders) -> TauriPlugin<Wry> {
    let mut hasher = DefaultHasher::new();
    folders.data.hash(&mut hasher);
    tauri_plugin_single_instance::Builder::new()
        .dbus_id(format!("app.scientific_agent.data_{:x}", hasher.finish()))
        .callback(|app, arguments, _folder| {
            app.state::<RequestedRoute>().set(Arguments::try_parse_from(arguments).ok().and_then(|parsed| parsed.run));
            app.emit("route-requested", ()).ok();
            if let Some(window) = window::main(app) {
                window.unminimize().and_then(|()| window.set_focus()).ok();
            }
        })
        .build()
}
