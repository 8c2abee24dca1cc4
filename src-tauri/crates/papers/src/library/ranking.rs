//! Scoring passages by the words of a query, with BM25, and joining that with their meaning.

use std::collections::HashMap;

use crate::text::{stem, stems, words};

const SATURATION: f32 = 1.2;
const LENGTH_SHARE: f32 = 0.75;
/// What all the words of a query count for, beside a cosine.
const WEIGHT_OF_WORDS: f32 = 0.3;

/// Near 1 for a passage of the usual length with each word once, and 0 for one with none.
pub(super) fn by_words<'a>(query: &str, passages: impl Iterator<Item = &'a String>) -> Vec<f32> {
    let mut wanted = stems(query);
    wanted.sort();
    wanted.dedup();
    // Which of those each word is a form of. A library has few words, and each of them often.
    let mut forms = HashMap::new();
    let count = |passage: &String| {
        let (mut length, mut counts) = (0.0_f32, vec![0.0_f32; wanted.len()]);
        for word in words(passage) {
            length += 1.0;
            if let Some(place) = *forms.entry(word).or_insert_with_key(|word| wanted.binary_search(&stem(word)).ok()) {
                counts[place] += 1.0;
            }
        }
        (length, counts)
    };
    let counted: Vec<_> = passages.map(count).collect();
    let all = counted.len() as f32;
    let usual_length = (counted.iter().map(|(length, _)| length).sum::<f32>() / all).max(1.0);
    let rarity = |word: usize| {
        let holding = counted.iter().filter(|(_, counts)| counts[word] > 0.0).count() as f32;
        (1.0 + (all - holding + 0.5) / (holding + 0.5)).ln()
    };
    let rarities: Vec<_> = (0..wanted.len()).map(rarity).collect();
    let whole = rarities.iter().sum::<f32>().max(f32::EPSILON);
    let score = |(length, counts): &(f32, Vec<f32>)| {
        let damping = SATURATION * (1.0 - LENGTH_SHARE + LENGTH_SHARE * length / usual_length);
        let terms =
            counts.iter().zip(&rarities).map(|(count, rarity)| rarity * count * (SATURATION + 1.0) / (count + damping));
        terms.sum::<f32>() / whole
    };
    counted.iter().map(score).collect()
}

/// `None` if it is no hit in either way. A passage that has no vector yet counts as just near enough.
pub(super) fn joined(words: f32, meaning: Option<f32>) -> Option<f32> {
    let is_a_hit = words > 0.0 || meaning.is_some_and(|it| it >= crate::meaning::NEAR);
    is_a_hit.then(|| meaning.unwrap_or(crate::meaning::NEAR) + WEIGHT_OF_WORDS * words)
}
