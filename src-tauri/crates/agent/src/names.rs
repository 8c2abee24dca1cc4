//! The names by which the model knows a conversation's attachments. None changes when more are attached.

use std::path::Path;

use study::{Attachment, AttachmentType, Code, Failure, Result, is_plain_name, suggestion};

pub(crate) struct Named<'a> {
    /// A table's or an archive's stem, and any other file's name.
    pub name: String,
    /// Its key among a contract's inputs.
    pub input: String,
    pub attachment: &'a Attachment,
}

impl Named<'_> {
    pub fn is_table(&self) -> bool {
        self.attachment.profile.table.is_some()
    }

    /// Where the kernel has it, under `inputs/`.
    pub fn path(&self) -> String {
        if self.is_table() { format!("{}.csv", self.name) } else { self.name.clone() }
    }
}

fn stem_and_ending(name: &str) -> (&str, &str) {
    let stem = Path::new(name).file_stem().and_then(|stem| stem.to_str()).unwrap_or(name);
    (stem, &name[stem.len()..])
}

fn unused(stem: &str, ending: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}_{number}{ending}"));
    std::iter::once(format!("{stem}{ending}")).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// A second `data.csv` becomes `data_2.csv`.
pub fn with_unique_names(earlier: &[Attachment], mut new: Vec<Attachment>) -> Vec<Attachment> {
    for index in 0..new.len() {
        let is_taken = |name: &str| earlier.iter().chain(&new[..index]).any(|it| it.name.eq_ignore_ascii_case(name));
        let (stem, ending) = stem_and_ending(&new[index].name);
        new[index].name = unused(stem, ending, is_taken);
    }
    new
}

pub(crate) fn of(attachments: &[Attachment]) -> Vec<Named<'_>> {
    let mut all = Vec::<Named>::new();
    for attachment in attachments {
        let (profile, (stem, ending)) = (&attachment.profile, stem_and_ending(&attachment.name));
        let is_unpacked = profile.bundle.is_some() && ending.eq_ignore_ascii_case(".zip");
        let ending = if profile.kind == AttachmentType::Table || is_unpacked { "" } else { ending };
        let is_taken =
            |name: &str| all.iter().any(|it| [&it.name, &it.path()].iter().any(|it| it.eq_ignore_ascii_case(name)));
        let name = unused(stem, ending, is_taken);
        let plain = |character: char| if is_plain_name(&character.to_string()) { character } else { '_' };
        let base: String = name.strip_suffix(ending).unwrap_or(&name).chars().take(56).map(plain).collect();
        let input = unused(&base, "", |input| all.iter().any(|it| it.input.eq_ignore_ascii_case(input)));
        all.push(Named { name, input, attachment });
    }
    all
}

/// By any of its names, or by its path in the kernel.
pub(crate) fn find<'a, 'b>(all: &'a [Named<'b>], given: &str) -> Result<&'a Named<'b>> {
    let given = given.trim().trim_start_matches("./").trim_start_matches("inputs/").trim_end_matches('/');
    let by = |name_of: fn(&Named) -> String| all.iter().find(|it| name_of(it).eq_ignore_ascii_case(given));
    let ways: [fn(&Named) -> String; 4] =
        [|it| it.name.clone(), |it| it.attachment.name.clone(), |it| it.path(), |it| it.input.clone()];
    ways.into_iter().find_map(by).ok_or_else(|| {
        let hint = suggestion(given, all.iter().map(|it| it.name.as_str()));
        Failure::new(Code::NotFound, format!("Nothing named {given} is attached."), hint)
    })
}

/// A paper that the conversation has found, by its key or its DOI. An attachment's name comes first.
pub(crate) fn paper_named<'a>(conversation: &'a study::Conversation, name: &str) -> Option<&'a study::Paper> {
    let doi = papers::doi::parse(name);
    let found =
        conversation.papers().rfind(|it| it.key.eq_ignore_ascii_case(name.trim()) || Some(&it.doi) == doi.as_ref());
    found.filter(|_| find(&of(&conversation.attachments), name).is_err())
}
