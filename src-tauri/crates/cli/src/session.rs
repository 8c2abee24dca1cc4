//! What every command has: its folders, a way to reach the runtime, and a way to talk to the user.

use std::borrow::Cow;
use std::io::{ErrorKind, IsTerminal, Write};

use client::{Client, ErrorBody};
use console::style;
use host::{Folders, Variables};
use providers::Providers;
use serde::Serialize;
use study::{Failure, Result};

pub struct Session {
    pub folders: Folders,
    pub output: Output,
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Session {
    /// Starts a runtime if none is up.
    pub fn connect(&self) -> Result<Client> {
        self.connect_with(None)
    }

    /// `key_variable` is passed along too, for a provider that is not saved yet.
    pub fn connect_with(&self, key_variable: Option<&str>) -> Result<Client> {
        // Broken settings are reported by whatever needs them, and must not stand in the way of `stop`.
        let mut keys = Providers::new(&self.folders).key_variables().unwrap_or_default();
        let literature = host::Settings::new(&self.folders).read::<papers::literature::LiteratureSettings>();
        keys.extend(literature.ok().and_then(|settings| settings.openalex_key_env));
        keys.extend(key_variable.map(str::to_owned));
        let address = match client::find(&self.folders)? {
            Some(address) => address,
            None => client::start(&self.folders, &std::env::current_exe().map_err(Failure::internal)?, &keys)?.0,
        };
        Ok(Client::new(address, &Variables::capture(keys)))
    }
}

/// Text from users, models and jobs must not reach a terminal as commands to it.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n' && character != '\t', "\u{fffd}")
}

/// JSON escapes the control characters of ASCII, but not those that follow it.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    if json.is_ascii() {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{80}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped.into()
}

/// A reader such as `head` may have gone. A result that a full disk cut short, though, must not pass for whole.
pub fn check_written(written: std::io::Result<()>) {
    if let Some(cause) = written.err().filter(|cause| cause.kind() != ErrorKind::BrokenPipe) {
        let _ = writeln!(std::io::stderr(), "The result could not be written: {cause}");
        std::process::exit(1);
    }
}

pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal()
}

/// One line from the user. `None` at the end of input.
pub fn prompt(question: &str) -> Option<String> {
    let _ = write!(std::io::stderr(), "{} ", style(printable(question)).bold().for_stderr());
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).is_ok_and(|length| length > 0).then(|| line.trim().to_owned())
}

impl Output {
    /// The command's result: `value` as JSON, or else `text`.
    pub fn result(self, value: &impl Serialize, text: impl FnOnce() -> String) {
        let shown = if self.json {
            printable_json(&serde_json::json!(value).to_string()).into_owned()
        } else {
            printable(text().trim_end())
        };
        check_written(writeln!(std::io::stdout().lock(), "{shown}"));
    }

    /// Progress and remarks, which are not the result.
    pub fn note(self, text: &str) {
        let _ = writeln!(std::io::stderr().lock(), "{}", printable(text));
    }

    pub fn failure(self, error: Failure) {
        if self.json {
            self.result(&ErrorBody { error }, String::new);
        } else {
            let (code, message, hint) = (error.code, printable(&error.message), printable(&error.hint));
            let _ = writeln!(
                std::io::stderr(),
                "{} {message}\n{hint}",
                style(format!("{code}:")).red().bold().for_stderr()
            );
        }
    }
}
