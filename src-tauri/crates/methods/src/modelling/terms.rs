//! R's names for effects and coefficients, in the codebook's words.

use indexmap::IndexSet;
use models::ModelFit;
use study::Label;
use verdict::{Column, Table};

pub(super) struct Terms<'a> {
    pub table: &'a Table,
    pub fit: &'a ModelFit,
}

pub(super) fn title(table: &Table, column: &str) -> String {
    table.column(column).map_or(column.to_owned(), Column::title)
}

pub(super) fn level(table: &Table, column: &str, cell: &str) -> String {
    table.column(column).map_or(cell.to_owned(), |column| column.meaning.level(cell))
}

impl Terms<'_> {
    fn column(&self, variable: &str) -> Option<&Column> {
        let bare = variable.strip_prefix("factor(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(variable);
        self.table.column(bare.trim_matches('`')).ok()
    }

    /// The variable that a part of a coefficient's name begins with, and the level that follows it.
    fn split<'n>(&self, part: &'n str) -> (&'n str, &'n str) {
        let variables = self.fit.anova.type_2.keys().flat_map(|effect| effect.split(':'));
        part.split_at(variables.filter(|variable| part.starts_with(variable)).map(str::len).max().unwrap_or(part.len()))
    }

    pub fn effect(&self, name: &str) -> String {
        let titles: Vec<_> = name.split(':').map(|it| self.column(it).map_or(it.to_owned(), Column::title)).collect();
        titles.join(" × ")
    }

    /// Such as "Sex: female vs male".
    pub fn coefficient(&self, name: &str) -> String {
        let part = |part: &str| {
            let (variable, level) = self.split(part);
            match self.column(variable) {
                Some(column) if level.is_empty() => column.title(),
                Some(column) => {
                    let against =
                        self.reference(variable, column).filter(|_| part == name).map(|it| format!(" vs {it}"));
                    format!("{}: {}{}", column.title(), column.meaning.level(level), against.unwrap_or_default())
                }
                None => part.to_owned(),
            }
        };
        name.split(':').map(part).collect::<Vec<_>>().join(" × ")
    }

    /// The one level that has no coefficient.
    fn reference(&self, variable: &str, column: &Column) -> Option<String> {
        let levels: IndexSet<_> =
            (0..column.rows()).filter(|&row| !column.is_missing(row)).map(|row| column.written(row)).collect();
        let coded: Vec<_> = self
            .fit
            .terms
            .keys()
            .filter_map(|name| name.strip_prefix(variable))
            .map(|it| Label::Text(it.to_owned()))
            .collect();
        let mut others = levels.into_iter().filter(|level| !coded.iter().any(|it| it.has_value_of(level)));
        others.next().filter(|_| others.next().is_none()).map(|level| column.meaning.level(&level))
    }

    /// The coefficient that says all of an effect, if it has only one and is part of no interaction.
    pub fn sole_coefficient(&self, effect: &str) -> Option<&String> {
        let own: Vec<_> = effect.split(':').collect();
        let holds_it = |other: &&String| own.iter().all(|variable| other.split(':').any(|it| it == *variable));
        let is_its = |name: &&String| name.split(':').map(|part| self.split(part).0).eq(own.iter().copied());
        let mut coefficients = self.fit.terms.keys().filter(is_its);
        let is_alone = self.fit.anova.type_2.keys().filter(holds_it).count() == 1;
        coefficients.next().filter(|_| is_alone && coefficients.next().is_none())
    }

    /// Whether a coefficient is the change for one unit of a quantity.
    pub fn is_a_slope(&self, name: &str) -> bool {
        !name.contains(':') && self.split(name).1.is_empty()
    }
}
