//! Supervises a kernel. It is watched as any job is, while a second thread passes it one cell at a time.

mod outputs;
mod printed;
mod report;
mod session;

use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, thread};

use parking_lot::Mutex;

use super::spawn;
use super::watch::Watch;
use crate::cells::KernelOrders;
use crate::folder::JobFolder;
use crate::orders::Orders;
use crate::outcome::{Ended, Ending};
use printed::{Mark, Printed};
use session::{News, Session};

/// Passes the runtime's nudges to the session of the sandbox that is being tried.
#[derive(Default)]
pub(super) struct Nudges(Mutex<Option<Sender<News>>>);

impl Nudges {
    pub fn pass_on(&self) {
        self.0.lock().as_ref().map(|session| session.send(News::Nudge));
    }
}

#[derive(Clone, Copy)]
pub(super) struct Attendant<'a> {
    pub folder: JobFolder<'a>,
    pub orders: &'a Orders,
    pub kernel: &'a KernelOrders,
    pub is_sandboxed: bool,
    pub sender: &'a Sender<Ending>,
}

impl Attendant<'_> {
    /// Runs the kernel until it ends, and gives the cell that it was running a result.
    pub fn attend(self, command: Command, nudges: &Nudges, endings: &Receiver<Ending>) -> io::Result<Ended> {
        let (tree, pid, (stdin, stdout, stderr)) = spawn(command, self.folder, self.orders, self.sender)?;
        let (teller, news) = mpsc::channel();
        *nudges.0.lock() = Some(teller.clone());
        let (printed, mark) = (<[Printed; 2]>::default(), &self.kernel.mark);
        let tell = |stream| {
            let teller = teller.clone();
            move |mark: Mark| _ = teller.send(News::Mark(stream, mark))
        };
        thread::scope(|scope| {
            let pumps = [
                scope.spawn(|| printed[0].pump(stdout, mark, tell(0))),
                scope.spawn(|| printed[1].pump(stderr, mark, tell(1))),
            ];
            let session = Session::new(self, stdin, &printed);
            let session = scope.spawn(move || session.serve(&news));

            let mut watch = Watch::new(self.folder, &self.orders.limits, tree, pid, Default::default());
            let ending = watch.until_ending(endings);
            let usage = watch.end();
            // The marks of a cell that ended just before the kernel come first.
            drop(pumps.map(|pump| pump.join()));
            teller.send(News::Ended(ending)).ok();
            drop(session.join());
            Ok((ending, usage))
        })
    }
}
