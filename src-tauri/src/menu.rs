//! The native menu. An item's id is that of the interface's command, which does the work.

use tauri::menu::{Menu, MenuEvent, MenuItem, SubmenuBuilder, WINDOW_SUBMENU_ID};
use tauri::{AppHandle, Emitter, Wry};

use crate::window;

const QUIT: &str = "quit";

pub fn build(app: &AppHandle) -> tauri::Result<Menu<Wry>> {
    let item = |id: &str, text: &str, keys: Option<&str>| MenuItem::with_id(app, id, text, true, keys);
    let new_study = item("new-study", "&New Conversation", Some("CmdOrCtrl+N"))?;
    let settings = item("settings", "&Settings", Some("CmdOrCtrl+,"))?;
    let quit = item(QUIT, "&Quit", Some("CmdOrCtrl+Q"))?;
    let about = item("about", "&About Scientific Agent", None)?;
    let file = SubmenuBuilder::new(app, "&File").item(&new_study);
    let edit = SubmenuBuilder::new(app, "&Edit");
    // There a text field gets these keys only from the menu.
    let edit = if cfg!(target_os = "macos") { edit.undo().redo().separator() } else { edit };
    let edit = edit.cut().copy().paste().select_all().build()?;
    let go = SubmenuBuilder::new(app, "&Go")
        .item(&item("studies", "&Studies", Some("CmdOrCtrl+L"))?)
        .item(&item("command-palette", "&Command Palette", Some("CmdOrCtrl+K"))?)
        .build()?;
    let help = SubmenuBuilder::new(app, "&Help").item(&item("shortcuts", "&Keyboard Shortcuts", None)?);
    if !cfg!(target_os = "macos") {
        let file = file.item(&settings).separator().item(&quit).build()?;
        return Menu::with_items(app, &[&file, &edit, &go, &help.item(&about).build()?]);
    }
    // macOS shows the first menu under the app's name, and hides, minimises or closes by a key only through an item.
    let own = SubmenuBuilder::new(app, "Scientific Agent").item(&about).separator().item(&settings).separator();
    let own = own.services().separator().hide().hide_others().show_all().separator().item(&quit).build()?;
    let window =
        SubmenuBuilder::with_id(app, WINDOW_SUBMENU_ID, "Window").minimize().maximize().fullscreen().build()?;
    Menu::with_items(app, &[&own, &file.separator().close_window().build()?, &edit, &go, &window, &help.build()?])
}

pub fn choose(app: &AppHandle, event: MenuEvent) {
    match (event.id().as_ref(), window::main(app)) {
        // By way of the window, which asks about running studies.
        (QUIT, Some(window)) => window.close().ok(),
        (id, _) => app.emit("menu", id).ok(),
    };
}
