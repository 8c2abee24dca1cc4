//! What Linux desktops need done in their own way.

use std::cell::Cell;
use std::path::Path;

use gtk::ApplicationInhibitFlags;
use gtk::prelude::{GtkApplicationExt, GtkWindowExt};
use tauri::AppHandle;

/// With NVIDIA's driver, WebKit's default renderer paints nothing. Call this before any thread starts.
pub fn avoid_blank_window() {
    const SWITCH: &str = "WEBKIT_DISABLE_DMABUF_RENDERER";
    if Path::new("/sys/module/nvidia").exists() && std::env::var_os(SWITCH).is_none() {
        // SAFETY: the process has one thread.
        unsafe { std::env::set_var(SWITCH, "1") };
    }
}

/// Asks the desktop not to suspend for idleness. The screen may still lock, and the request ends with the app.
pub fn keep_awake(app: &AppHandle, awake: bool) {
    thread_local! {
        /// Zero stands for none, as it does in GTK.
        static REQUEST: Cell<u32> = const { Cell::new(0) };
    }
    let handle = app.clone();
    let ask = move || {
        let Some(window) = crate::window::main(&handle).and_then(|window| window.gtk_window().ok()) else { return };
        let Some(application) = window.application() else { return };
        match (awake, REQUEST.get()) {
            (true, 0) => REQUEST.set(application.inhibit(
                Some(&window),
                ApplicationInhibitFlags::SUSPEND,
                Some("A study is running"),
            )),
            (false, 1..) => application.uninhibit(REQUEST.take()),
            _ => {}
        }
    };
    // This fails only when the app is exiting.
    app.run_on_main_thread(ask).ok();
}
