//! Each restriction and limit of a contract, with the user's words that it rests on.

use study::{Budget, Contract, Conversation, Ground, JobLimits};

fn comparable(text: &str) -> String {
    text.to_lowercase().split_whitespace().collect()
}

/// `quotes` are the model's, by field. One counts only if the user really wrote it, in whatever language.
pub fn grounds_of(conversation: &Conversation, contract: &Contract, quotes: &[(&str, &str)]) -> Vec<Ground> {
    let mut listed: Vec<(String, String)> = Vec::new();
    for (index, criterion) in contract.criteria().iter().enumerate() {
        let field = if index == 0 { "acceptance".to_owned() } else { format!("acceptance_criteria[{index}]") };
        listed.push((field, format!("The threshold is {criterion}.")));
    }
    for (input, changes) in &contract.prepare {
        let lists = [
            ("exclude", "Rows are left out where", &changes.exclude),
            ("only", "Only rows are kept where", &changes.only),
        ];
        for (name, words, items) in lists {
            listed.extend(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, it)| (format!("prepare.{input}.{name}[{index}]"), format!("{words} {it}."))),
            );
        }
    }
    if let Some(holdout) = &contract.holdout {
        let lists = [
            ("leave_out", "No candidate gets", &holdout.leave_out),
            ("keep", "Candidates get, undoubted,", &holdout.keep),
        ];
        let named = lists.into_iter().filter(|(_, _, columns)| !columns.is_empty());
        listed.extend(named.map(|(name, words, columns)| {
            (format!("holdout.{name}"), format!("{words} {}.", verdict::quoted(columns)))
        }));
    }
    let usual = Budget::default().amounts().by_name();
    for ((key, amount), _) in
        contract.budget.amounts().by_name().into_iter().zip(usual).filter(|(own, usual)| own != usual)
    {
        listed.push((format!("budget.{key}"), format!("The budget's {key} is {amount}.")));
    }
    if contract.job != JobLimits::default() {
        let JobLimits { timeout_seconds, memory_mib, gpu } = contract.job;
        let gpu = if gpu { ", and the GPU" } else { "" };
        listed.push(("job".to_owned(), format!("Each job gets {timeout_seconds} s and {memory_mib} MiB{gpu}.")));
    }
    if !contract.packages.is_empty() {
        listed.push(("packages".to_owned(), format!("Approving installs {}.", contract.packages.join(", "))));
    }

    let said: Vec<_> = conversation.user_words().map(|text| comparable(text)).collect();
    let is_said =
        |quote: &str| !comparable(quote).is_empty() && said.iter().any(|text| text.contains(&comparable(quote)));
    // The model may know an input by another name, and may give one quote for a whole list.
    let steps = |field: &str| {
        let parts = field.split(['.', '[', ']']).filter(|part| !part.is_empty()).map(str::to_owned).collect::<Vec<_>>();
        let is_an_input = |place: usize| place == 1 && parts[0] == "prepare" && parts.len() > 2;
        parts
            .iter()
            .enumerate()
            .filter(|(place, _)| !is_an_input(*place))
            .map(|(_, part)| part.clone())
            .collect::<Vec<_>>()
    };
    let ground = |(field, in_words): (String, String)| {
        let own = quotes
            .iter()
            .filter(|(given, quote)| !given.is_empty() && steps(&field).starts_with(&steps(given)) && is_said(quote));
        let quote = own.max_by_key(|(given, _)| given.len()).map(|(_, quote)| (*quote).to_owned());
        Ground { field, in_words, quote }
    };
    listed.into_iter().map(ground).collect()
}
