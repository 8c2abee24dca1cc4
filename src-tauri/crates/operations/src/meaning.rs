//! Finding studies by what they were about, where they do not hold the words that are searched for.

use std::sync::Arc;

use host::Variables;
use papers::library::Library;
use papers::meaning::{Collection, Meaning, NEAR, Shelf};
use papers::text::passages;
use store::Listing;
use study::{Entry, Result, View, excerpt};
use tokio::task::block_in_place;

use crate::Operations;
use crate::search::{FoundStudy, Hit, LONGEST_EXCERPT, MOST_ITEMS, Place, words_of};

pub(crate) const STUDIES: &str = "studies";
const MOST_STUDIES: usize = 5;

/// A study with no hit yet, and where each of its passages stands.
type Places = (FoundStudy, Vec<(Place, Option<String>)>);

impl Operations {
    /// Returns at once. The status tells how it goes.
    pub fn install_meaning(self: Arc<Self>, variables: Variables) {
        let folders = self.services.folders.clone();
        Meaning::new(&folders).install(variables, move || {
            Ok(vec![self.passages_of_studies()?.1, Library::new(&self.services.folders).collection()?])
        });
    }

    /// Adds the studies that are nearest in meaning to a first page of those that hold the words, if it has room.
    pub async fn add_near_studies(&self, text: &str, found: &mut Listing<FoundStudy>, limit: usize) -> Result<()> {
        let meaning = Meaning::new(&self.services.folders);
        if found.rows.len() >= limit || !meaning.is_ready() {
            return Ok(());
        }
        let (studies, collection) = block_in_place(|| self.passages_of_studies())?;
        let nearness = meaning.nearness(text, &collection).await.unwrap_or_default();
        let mut near = Vec::new();
        for (((mut study, places), shelf), cosines) in studies.into_iter().zip(&collection.shelves).zip(nearness) {
            let cosines = cosines.into_iter().enumerate().filter_map(|(at, cosine)| Some((at, cosine?)));
            let best =
                cosines.max_by(|first, second| first.1.total_cmp(&second.1)).filter(|(_, cosine)| *cosine >= NEAR);
            let is_listed =
                found.rows.iter().any(|(_, it)| (&it.run_id, &it.plan_id) == (&study.run_id, &study.plan_id));
            if let Some((at, cosine)) = best.filter(|_| !is_listed) {
                let ((place, entry), excerpt) = (places[at].clone(), excerpt(&shelf.texts[at], LONGEST_EXCERPT));
                study.hits.push(Hit { place, excerpt, artifact: None, entry, seq: None });
                near.push((cosine, FoundStudy { by_meaning: true, ..study }));
            }
        }
        near.sort_by(|first, second| second.0.total_cmp(&first.0));
        let room = MOST_STUDIES.min(limit - found.rows.len());
        // No page follows these, so they have no cursor of their own.
        found.rows.extend(near.into_iter().take(room).map(|(_, study)| (0, study)));
        Ok(())
    }

    /// Requests, objectives, messages and answers. A run's report is mostly the runtime's own wording, and alike in all.
    fn passages_of_studies(&self) -> Result<(Vec<Places>, Arc<Collection>)> {
        let (mut studies, mut shelves) = (Vec::new(), Vec::new());
        for (_, heading) in self.headings(None, MOST_ITEMS)? {
            let Some((study, headings)) = self.introduce(heading) else { continue };
            let owner = study.id().to_owned();
            let entries = self.services.store.items::<Entry>(&owner, View::Entries, 1, MOST_ITEMS);
            let entries = entries.map(|listing| listing.rows).unwrap_or_default();
            let said = entries
                .iter()
                .filter_map(|(_, entry)| words_of(entry).map(|(place, text)| ((place, Some(entry.id.clone())), text)));
            let all = headings.iter().map(|text| ((Place::Request, None), text.as_str())).chain(said);
            let (places, texts) =
                all.flat_map(|(place, text)| passages(text).into_iter().map(move |it| (place.clone(), it))).unzip();
            studies.push((study, places));
            shelves.push(Shelf { owner, texts });
        }
        let store = self.services.store.clone();
        Ok((
            studies,
            Arc::new(Collection { name: STUDIES, shelves, is_kept: Box::new(move |id| store.counts(id).is_ok()) }),
        ))
    }
}
