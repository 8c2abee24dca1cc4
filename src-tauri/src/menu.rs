//! The native menu. An item's id is that of the interface's command, which does the work.

use tauri::menu::{Menu, MenuEvent, MenuItem, SubmenuBuilder};
use tauri::{AppHandle, Emitter, Wry};

use crate::window;

const QUIT: &str = "quit";

pub fn build(app: &AppHandle) -> tauri::Result<Menu<Wry>> {
    let item = |id: &str, text: &str, keys: Option<&str>| MenuItem::with_id(app, id, text, true, keys);
    let file = SubmenuBuilder::new(app, "&File")
        .item(&item("new-study", "&New Study", Some("CmdOrCtrl+N"))?)
        .item(&item("settings", "&Settings", Some("CmdOrCtrl+,"))?)
        .separator()
        .item(&item(QUIT, "&Quit", Some("CmdOrCtrl+Q"))?);
    let edit = SubmenuBuilder::new(app, "&Edit");
    // There a text field gets these keys only from the menu.
    let edit = if cfg!(target_os = "macos") { edit.undo().redo().separator() } else { edit };
    let edit = edit.cut().copy().paste().select_all();
    let go = SubmenuBuilder::new(app, "&Go").item(&item("studies", "&Studies", Some("CmdOrCtrl+L"))?).item(&item(
        "command-palette",
        "&Command Palette",
        Some("CmdOrCtrl+K"),
    )?);
    let help = SubmenuBuilder::new(app, "&Help").item(&item("shortcuts", "&Keyboard Shortcuts", None)?).item(&item(
        "about",
        "&About Scientific Agent",
        None,
    )?);
    Menu::with_items(app, &[&file.build()?, &edit.build()?, &go.build()?, &help.build()?])
}

pub fn choose(app: &AppHandle, event: MenuEvent) {
    match (event.id().as_ref(), window::main(app)) {
        // By way of the window, which asks about running studies.
        (QUIT, Some(window)) => window.close().ok(),
        (id, _) => app.emit("menu", id).ok(),
    };
}
