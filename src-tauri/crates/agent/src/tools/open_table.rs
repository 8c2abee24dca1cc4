//! `open_table`. The kernel gets a view only after the log has it.

use engine::Context;
use gate::{Class, MessagePart};
use methods::Materials;
use methods::views::{self, ViewRequest};
use serde::Deserialize;
use study::{Fact, Failure, Result, Shown, TableView, ToolUse, ViewKind};
use tokio::task::block_in_place;

use crate::outcome::{Done, Step, arguments, plain};
use crate::{files, names};

#[derive(Deserialize)]
struct Arguments {
    table: String,
    view: ViewKind,
    design: Option<Vec<String>>,
    target: Option<String>,
    unit: Option<String>,
}

pub(super) async fn open(context: &Context, used: &ToolUse) -> Result<Step> {
    let Arguments { table, view, design, target, unit } = arguments(&used.request.arguments)?;
    let (conversation, all) = (&context.history.conversation, names::of(&context.history.conversation.attachments));
    let named = names::find(&all, &table)?;
    let mut shown = TableView { table: named.name.clone(), view, ..TableView::default() };
    if !named.is_table() {
        if view != ViewKind::All {
            return Err(Failure::invalid_request(format!("{} is no table.", named.name), "It has only the view all."));
        }
        let facts = vec![Fact::Seen { sightings: files::held_in(context, named).await?.sightings }];
        let told = plain(format!("It is at inputs/{}.", named.path()));
        return Ok(Done { facts, ..Done::new(vec![told], Shown::View(shown)) }.into());
    }
    let earlier = conversation.views().filter(|it| it.table == named.name).find_map(|it| it.exploration.clone());
    let is_given = |name: &String| !name.is_empty();
    let asked = ViewRequest {
        view,
        design: design.unwrap_or_default(),
        target: target.filter(is_given),
        unit: unit.filter(is_given),
        earlier,
    };
    let mut others = files::tables(context);
    others.retain(|other| other.id != named.attachment.id);
    let (mut opened, content) =
        block_in_place(|| views::open(&Materials::of(context), named.attachment, &others, asked))?;
    if others.iter().any(|other| files::is_a_part(named.attachment, other)) {
        opened.sightings.push(views::seen_file(named.attachment));
    }

    let view = opened.view;
    shown.view = view;
    let what = match view {
        ViewKind::Blind if opened.design.is_empty() => "every row, with each column shuffled on its own".to_owned(),
        ViewKind::Blind => {
            format!("every row, with each column but {} shuffled on its own", verdict::quoted(&opened.design))
        }
        ViewKind::Explore => "the training units alone".to_owned(),
        ViewKind::All => "the whole table".to_owned(),
    };
    let told = format!("inputs/{} now has {what}: {} rows. {}", named.path(), opened.rows, opened.account.join(" "));
    let values = MessagePart::text(&[Class::CellValues], opened.description);
    let parts = vec![plain(told.trim_end()), values.or(plain("The privacy settings withhold its values from you."))];
    let name = format!("{}.{}.csv", named.name, serde_json::json!(view).as_str().unwrap_or_default());
    shown.artifact = Some(context.keep(&name, "view", content, Vec::new()).id);
    (shown.design, shown.exploration, shown.rows, shown.labels) =
        (opened.design, opened.exploration, opened.rows, opened.labels);
    Ok(Done { facts: vec![Fact::Seen { sightings: opened.sightings }], ..Done::new(parts, Shown::View(shown)) }.into())
}
