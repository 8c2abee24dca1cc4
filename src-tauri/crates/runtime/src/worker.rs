//! Hands the engine's work to the methods and to the agent.

use std::sync::Weak;

use engine::{Chat, Context, Outputs, Work, Worker};
use futures_util::future::BoxFuture;
use gate::AssistantTurn;
use jobs::{Input, JobOutcome};
use store::Blobs;
use study::{Candidate, Failure, History, JobResult, Purpose, Result, Step, Task, ToolRequest};
use tokio::task::block_in_place;

use crate::Runtime;

pub(crate) struct Hands(pub Weak<Runtime>);

impl Worker for Hands {
    fn perform<'a>(&'a self, context: &'a Context, task: &'a Task) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let runtime = || self.0.upgrade().ok_or_else(|| Failure::internal("The runtime has closed."));
            match task {
                Task::Tool { .. } => methods::heeding(context, agent::use_tool(context, &*runtime()?)).await,
                Task::Report if context.history.plan().is_some() => {
                    block_in_place(|| agent::write_report(context, &*runtime()?))
                }
                _ => methods::perform(context, task).await,
            }
        })
    }

    fn compute(&self, context: &Context, step: &Step, may_go_on: &dyn Fn() -> Result<()>) -> Option<Result<Outputs>> {
        methods::compute(context, step, may_go_on)
    }

    fn work_of(&self, context: &Context, candidate: &Candidate, earlier: &[Input]) -> Result<Work> {
        methods::work_of(context, candidate, earlier)
    }

    fn keep(
        &self,
        context: &Context,
        candidate: &Candidate,
        outcome: &mut JobOutcome,
        result: &mut JobResult,
    ) -> Result<()> {
        methods::keep(context, candidate, outcome, result)
    }

    fn chat(&self, history: &History, blobs: &Blobs, purpose: &Purpose, window: Option<u64>) -> Result<Chat> {
        let mut chat = agent::chat(history, blobs, purpose, window)?;
        if let Some(services) = self.0.upgrade().map(|runtime| runtime.services.clone()) {
            agent::offer_papers(&mut chat.briefing, &services.folders, services.providers.gate().privacy()?, window)?;
            chat.briefing.tools.extend(agent::connector_tool(&connectors::Connectors::new(&services.folders).list()?));
        }
        Ok(chat)
    }

    fn read_turn(&self, turn: &AssistantTurn) -> (String, Vec<ToolRequest>) {
        agent::read_turn(turn)
    }
}
