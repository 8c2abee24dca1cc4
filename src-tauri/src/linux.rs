//! What Linux desktops need done in their own way.

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use zbus::blocking::Connection;
use zbus::blocking::connection::Builder;

/// With NVIDIA's driver, WebKit's default renderer paints nothing. Call this before any thread starts.
pub fn avoid_blank_window() {
    const SWITCH: &str = "WEBKIT_DISABLE_DMABUF_RENDERER";
    if Path::new("/sys/module/nvidia").exists() && std::env::var_os(SWITCH).is_none() {
        // SAFETY: the process has one thread.
        unsafe { std::env::set_var(SWITCH, "1") };
    }
}

/// Asks the desktop not to suspend for idleness, or takes that back. The screen may still lock.
pub fn keep_awake(awake: bool) {
    /// A request lasts as long as the connection that made it, so it cannot outlive the app.
    static REQUEST: Mutex<Option<Connection>> = Mutex::new(None);
    // Not every desktop takes such requests.
    *REQUEST.lock() = awake.then(inhibit_suspend).and_then(Result::ok);
}

fn inhibit_suspend() -> zbus::Result<Connection> {
    const GNOME: &str = "org.gnome.SessionManager";
    const KDE_AND_XFCE: &str = "org.freedesktop.PowerManagement";
    let (app, reason, no_window, suspend) = ("Scientific Agent", "A study is running", 0_u32, 4_u32);
    let bus = Builder::session()?.method_timeout(Duration::from_secs(2)).build()?;
    let (path, request) = ("/org/gnome/SessionManager", (app, no_window, reason, suspend));
    bus.call_method(Some(GNOME), path, Some(GNOME), "Inhibit", &request).or_else(|_| {
        let (path, interface) = ("/org/freedesktop/PowerManagement/Inhibit", "org.freedesktop.PowerManagement.Inhibit");
        bus.call_method(Some(KDE_AND_XFCE), path, Some(interface), "Inhibit", &(app, reason))
    })?;
    Ok(bus)
}
