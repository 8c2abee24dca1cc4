//! How events add to a conversation.

use super::{History, View};
use crate::{Amounts, Attachment, Entry, Fact, PluginOffer, Purpose, Response, Said, Shown, Status, ToolUse, Turn};

impl History {
    pub(super) fn converse(&mut self, fact: &Fact) {
        match fact {
            Fact::PlanCreated(setup) => {
                (self.conversation.autonomy, self.conversation.originals) = (setup.autonomy, setup.originals.clone());
                self.hear(&setup.request, &setup.attachments, Some(&setup.plugins));
            }
            Fact::MessageSent(message) => {
                // A draft that the conversation is approving by itself may have its run already.
                let is_the_users = self.status == Status::AwaitingInput || !self.conversation.autonomy.approves_itself;
                let turns_down = self.conversation.awaits_approval && is_the_users;
                if self.question.take().is_some() || turns_down {
                    self.change_pending(|used| used.response = Some(Response::Wrote));
                }
                if turns_down {
                    (self.conversation.draft, self.conversation.awaits_approval) = (None, false);
                }
                self.conversation.originals.extend(message.originals.clone());
                self.hear(
                    &message.text,
                    &message.attachments,
                    Some(&message.plugins).filter(|it| **it != self.conversation.plugins),
                );
            }
            Fact::Reopened { anew } => self.reopen(*anew),
            Fact::AutonomySet(autonomy) => self.conversation.autonomy = *autonomy,
            Fact::CallStarted(start) if matches!(start.purpose, Purpose::Turn | Purpose::Summary) => {
                self.conversation.read = self.conversation.entries.len();
            }
            Fact::TurnTaken { text, stored, tools } => {
                self.conversation.is_answered = false;
                if self.client().is_some() {
                    // It is told of every message together with its result.
                    self.conversation.read = self.conversation.entries.len();
                }
                let turn = self.turn(text, stored);
                self.mark_heard();
                self.add_entry(Said::Assistant(turn));
                for request in tools.iter().cloned() {
                    let (response, draft, run_id, result, lookups) = Default::default();
                    let used = ToolUse {
                        request,
                        response,
                        draft,
                        run_id,
                        result,
                        lookups,
                        approved_itself: false,
                        dropped: false,
                        was_sent: false,
                    };
                    self.add_entry(Said::Tool(Box::new(used)));
                }
            }
            Fact::ConversationSummarised { text, stored } => {
                self.call_failures.clear();
                self.add_entry(Said::Summary(self.turn(text, stored)));
            }
            Fact::QuestionAsked(question) => self.conversation.offered.clone_from(&question.table),
            Fact::QuestionAnswered { text, .. } => {
                let asked = self.question.take();
                if self.conversation.pending().is_some() {
                    self.change_pending(|used| used.response = Some(Response::Answered { text: text.clone() }));
                } else if let Some(asked) = asked {
                    // A stored plan of format 1 has questions that no tool asked.
                    let answer = text.as_deref().unwrap_or("Go on with reasonable defaults.");
                    self.hear(&format!("> {}\n\n{answer}", asked.text), &[], None);
                }
            }
            Fact::ConnectorCallDecided { approved } => {
                self.question = None;
                self.change_pending(|used| used.response = Some(Response::Decided { approved: *approved }));
            }
            Fact::ConnectorCalled(_) => self.change_pending(|used| used.was_sent = true),
            Fact::ConnectorAttached { attachment, original } => {
                self.conversation.originals.insert(attachment.id.clone(), original.clone());
                self.conversation.attachments.push((**attachment).clone());
            }
            Fact::LiteratureDecided { approved } => {
                (self.question, self.conversation.may_use_literature) = (None, Some(*approved));
            }
            Fact::LiteratureAsked(lookup) => self.change_pending(|used| used.lookups.push(lookup.clone())),
            Fact::PlanDrafted(draft) => {
                let draft = crate::Draft { sha256: draft.contract.sha256(), ..(**draft).clone() };
                (self.conversation.draft, self.conversation.awaits_approval) = (Some(draft.clone()), true);
                self.change_pending(|used| used.draft = Some(draft));
            }
            Fact::PlanApproved { run_id, by_itself } => {
                self.conversation.awaits_approval = false;
                self.conversation.runs.push(run_id.clone());
                self.conversation.runs_of_request += 1;
                self.change_pending(|used| (used.run_id, used.approved_itself) = (Some(run_id.clone()), *by_itself));
                if self.conversation.pending().is_none() {
                    // So has it drafts, and it ended with their approval.
                    (self.conversation.read, self.conversation.is_answered) = (self.conversation.entries.len(), true);
                    self.mark_heard();
                }
            }
            Fact::ToolFinished { result, .. } => {
                let conversation = &mut self.conversation;
                conversation.errors_in_a_row = if result.is_error { conversation.errors_in_a_row + 1 } else { 0 };
                conversation.awaits_approval = false;
                match &result.shown {
                    Shown::Answer(answer) => {
                        (conversation.answer, conversation.is_answered) = (Some((**answer).clone()), true)
                    }
                    Shown::Table { attachment } => {
                        let blob =
                            crate::Blob { sha256: attachment.profile.sha256.clone(), size: attachment.profile.size };
                        conversation.originals.insert(attachment.id.clone(), blob);
                        conversation.attachments.push((**attachment).clone());
                    }
                    Shown::Study(study) => self.limit = self.limit.minus(study.charged),
                    _ => {}
                }
                self.change_pending(|used| used.result = Some((**result).clone()));
            }
            _ => {}
        }
    }

    fn turn(&self, text: &str, stored: &Option<crate::Blob>) -> Turn {
        Turn { text: text.to_owned(), stored: stored.clone(), read: self.conversation.read }
    }

    fn hear(&mut self, text: &str, attachments: &[Attachment], plugins: Option<&Vec<PluginOffer>>) {
        self.conversation.attachments.extend_from_slice(attachments);
        plugins.inspect(|plugins| self.conversation.plugins.clone_from(plugins));
        let attachments = attachments.iter().map(|attachment| attachment.name.clone()).collect();
        let plugins = plugins.cloned().unwrap_or_default();
        self.add_entry(Said::User { text: text.to_owned(), attachments, heard: false, plugins });
    }

    fn mark_heard(&mut self) {
        let conversation = &mut self.conversation;
        let heard = std::mem::replace(&mut conversation.heard, conversation.read);
        for (index, entry) in conversation.entries[..conversation.read].iter_mut().enumerate().skip(heard) {
            if let Said::User { heard: heard @ false, .. } = &mut entry.said {
                *heard = true;
                self.changed.push((View::Entries, index));
            }
        }
    }

    fn add_entry(&mut self, said: Said) {
        let index = self.conversation.entries.len();
        self.conversation.entries.push(Entry { id: format!("entry-{}", index + 1), time: self.updated_at, said });
        self.changed.push((View::Entries, index));
    }

    fn change_pending(&mut self, change: impl FnOnce(&mut ToolUse)) {
        let Some(index) = self.conversation.pending() else { return };
        if let Said::Tool(used) = &mut self.conversation.entries[index].said {
            change(used);
            self.changed.push((View::Entries, index));
        }
    }

    /// Each request has the whole budget, and so has another try at one.
    fn reopen(&mut self, anew: bool) {
        (self.closing, self.fatal, self.report_tried) = (None, None, false);
        self.call_failures.clear();
        self.conversation.errors_in_a_row = 0;
        self.limit = self.spent.plus(self.plan().map_or(Amounts::default(), |plan| plan.budget.amounts()));
        if !anew {
            return;
        }
        let conversation = &mut self.conversation;
        if std::mem::take(&mut conversation.awaits_approval) {
            conversation.draft = None;
        }
        for (index, entry) in conversation.entries.iter_mut().enumerate().skip(conversation.request_start) {
            // A run that has begun is still worth hearing of.
            if let Said::Tool(used) = &mut entry.said
                && used.result.is_none()
                && used.run_id.is_none()
            {
                used.dropped = true;
                self.changed.push((View::Entries, index));
            }
        }
        (conversation.request_start, conversation.runs_of_request) = (conversation.entries.len(), 0);
        (conversation.answer, conversation.is_answered) = (None, false);
    }
}
