//! A conversation waits for its run. While that run is at rest short of its end, the conversation rests too.

use std::collections::HashMap;
use std::sync::Weak;

use agent::Runs;
use engine::Control;
use futures_util::future::BoxFuture;
use store::Change;
use study::{Code, Failure, History, Result, Status};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use crate::Runtime;

impl Runs for Runtime {
    fn start<'a>(&'a self, conversation: &'a History) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            self.check_leave_to_spend(conversation)?;
            self.start_draft(conversation, false, self.engine.variables_of(&conversation.id)).await
        })
    }

    fn apply<'a>(
        &'a self,
        context: &'a engine::Context,
        run: &'a str,
        table: &'a str,
    ) -> BoxFuture<'a, Result<methods::Predictions>> {
        Box::pin(async move {
            let (variables, is_wanted) = (self.engine.variables_of(&context.history.id), context.while_wanted());
            self.predict(run, table, &variables, || is_wanted().is_ok()).await
        })
    }

    fn rest<'a>(&'a self, conversation: &'a str, run: &'a str, mut may_finish: bool) -> BoxFuture<'a, Result<Status>> {
        Box::pin(async move {
            let (mut changes, status) = (self.services.store.changes(), || self.status_of(run));
            // The crash may have come before the conversation had recorded its run.
            if status()? == Status::Interrupted {
                // The user may have been quicker.
                drop(self.engine.control(run, Control::Recover, Some(self.engine.variables_of(conversation))).await);
            }
            loop {
                while status()?.is_moving() {
                    while changes.recv().await.is_ok_and(|change| change.id != run || change.status.is_moving()) {}
                }
                let finish = || self.engine.control(run, Control::Finish, Some(self.engine.variables_of(conversation)));
                // A run with no candidate yet refuses, and waits for the user.
                if status()? != Status::BudgetExhausted || !std::mem::take(&mut may_finish) || finish().await.is_err() {
                    return status();
                }
            }
        })
    }

    fn history(&self, run: &str) -> Result<History> {
        self.services.store.fold_edited(run, |fact| fact)
    }
}

impl Runtime {
    /// An MCP client's call stands for an approval, but not for one to spend the user's money.
    fn check_leave_to_spend(&self, history: &History) -> Result<()> {
        let is_a_search = history.conversation.draft.as_ref().is_some_and(|draft| draft.contract.steps.is_empty());
        let has_to_ask = history.client().is_some() && !history.conversation.autonomy.assume_defaults;
        if is_a_search && has_to_ask && !self.services.providers.list()?.is_empty() {
            let message = "This study would call your model provider, at your cost.";
            return Err(Failure::new(Code::ConfirmationRequired, message, "Approve it, or turn it down."));
        }
        Ok(())
    }

    fn status_of(&self, run: &str) -> Result<Status> {
        self.services.store.run_state(run).map(|state| state.standing.status)
    }

    /// Lets the conversation go on, if it rests only for a run that no longer does.
    async fn wake(&self, changed: &str) -> Result<()> {
        let store = &self.services.store;
        let plan = match store.run_state(changed) {
            Ok(run) => run.plan_id.map(|id| store.plan_state(&id)).transpose()?,
            Err(_) => Some(store.plan_state(changed)?).filter(|plan| plan.standing.status == Status::Paused),
        };
        let Some((plan, run)) = plan.as_ref().and_then(|plan| Some((plan, plan.waits_for.as_ref()?))) else {
            return Ok(());
        };
        let status = self.status_of(run)?;
        let control = match plan.standing.status {
            _ if !status.is_moving() && !status.is_terminal() => return Ok(()),
            Status::Paused => Control::Resume,
            Status::Interrupted => Control::Recover,
            _ => return Ok(()),
        };
        let variables = status.is_moving().then(|| self.engine.variables_of(run));
        self.engine.control(&plan.plan_id, control, variables).await
    }
}

pub(crate) async fn wake_conversations(runtime: Weak<Runtime>, mut changes: Receiver<Change>) {
    let mut statuses = HashMap::new();
    loop {
        let changed: Vec<String> = match changes.recv().await {
            Ok(Change { id, status, .. }) if statuses.insert(id.clone(), status) != Some(status) => vec![id],
            Ok(_) => continue,
            Err(RecvError::Lagged(_)) => statuses.keys().cloned().collect(),
            Err(RecvError::Closed) => return,
        };
        statuses.retain(|_, status| !status.is_terminal());
        let Some(runtime) = runtime.upgrade() else { return };
        for id in changed {
            if let Err(failure) = runtime.wake(&id).await
                && ![Code::PlanNotFound, Code::RunNotFound, Code::NotResumable].contains(&failure.code)
            {
                tracing::warn!("the conversation of {id} could not go on: {failure}");
            }
        }
    }
}
