//! The one window, and where it may go.

use client::Client;
use parking_lot::Mutex;
use tauri::webview::NewWindowResponse;
use tauri::{App, AppHandle, Manager, WebviewWindow, WebviewWindowBuilder};

/// The page that a launch asked for, until the interface takes it.
#[derive(Default)]
pub struct RequestedRoute(Mutex<Option<String>>);

impl RequestedRoute {
    pub fn set(&self, run: Option<String>) {
        *self.0.lock() = run.map(|id| format!("/runs/{}", Client::encode(&id)));
    }

    pub fn take(&self) -> Option<String> {
        self.0.lock().take()
    }
}

pub fn main(app: &AppHandle) -> Option<WebviewWindow> {
    app.get_webview_window("main")
}

/// The window holds the token, so it never shows any page but the app's own.
pub fn open(app: &App) -> tauri::Result<()> {
    let own_origin = if cfg!(windows) { ("http", Some("tauri.localhost")) } else { ("tauri", Some("localhost")) };
    WebviewWindowBuilder::from_config(app, &app.config().app.windows[0])?
        .on_navigation(move |url| (url.scheme(), url.host_str()) == own_origin)
        .on_new_window(|_, _| NewWindowResponse::Deny)
        .build()
        .map(drop)
}
