//! The pure parts: DOIs, quotations, titles and bibliographies.

use papers::library::bibtex;
use papers::text::{has_quotation, is_same_title, passages};
use papers::{bibliography, doi};
use study::{Author, Paper, PaperKind};

fn quotes(text: &str, words: &str) -> bool {
    has_quotation(text, "", words)
}

#[test]
fn a_quotation_is_found_whatever_the_layout() {
    let page = "In 2020, 15 of the “ﬁrst” pa-\ntients had a half-life of\n6.2 hours (r = −0.41), on 10–20 mg.";
    for words in ["15 of the \"first\" patients", "half life of 6.2 hours", "r = -0.41", "10-20 mg", "20 mg."] {
        assert!(quotes(page, words), "{words}");
    }
}

#[test]
fn a_quotation_cannot_change_a_number() {
    let page = "In 2020, 15 patients had a half-life of 16.25 hours (r = −0.41, p ≤ 0.05), on 10–20 mg.";
    let changed =
        ["5 patients", "6.25 hours", "25 hours", "life of 16.2", "life of 16", "r = 0.41", "0.41, p", "1020 mg"];
    for words in changed.into_iter().chain(["p ≥ 0.05", "", "."]) {
        assert!(!quotes(page, words), "{words}");
    }
}

#[test]
fn a_quotation_cannot_cut_a_word_or_a_sign() {
    let page = "It was ineffective, non-\nsignificant and harmless—as a≠b, at 1/2 of the dose. 药物无效果";
    for words in ["effective", "significant and harmless", "and harm", "as a=b", "at 12 of the dose"] {
        assert!(!quotes(page, words), "{words}");
    }
    for words in ["ineffective, nonsignificant", "as a ≠ b", "at 1/2 of", "无效"] {
        assert!(quotes(page, words), "{words}");
    }
    assert!(has_quotation("It goes", "on here", "goes on") && !has_quotation("It goes", "on here", "on here"));
}

#[test]
fn a_doi_is_known_in_each_spelling_and_ends_before_the_sentence_does() {
    for written in ["10.1000/AB(1)x", "doi: 10.1000/ab(1)x", "https://dx.doi.org/10.1000%2Fab%281%29x"] {
        assert_eq!(doi::parse(written).as_deref(), Some("10.1000/ab(1)x"));
    }
    assert_eq!(doi::trimmed("10.1000/ab(1))."), "10.1000/ab(1)");
    assert!(["10.5/3", "10.1000/", "10.1000/a b", "10.1000/../../members"].iter().all(|it| doi::parse(it).is_none()));
}

#[test]
fn a_title_may_lack_its_subtitle_but_not_be_another() {
    let title = "Heat and the growth of alpine sedges: a ten-year experiment";
    assert!(is_same_title(title, "Heat and the Growth of Alpine Sedges"));
    for other in ["Heat", "Drought and the growth of lowland grasses: a two-year experiment", ""] {
        assert!(!is_same_title(title, other), "{other}");
    }
}

#[test]
fn passages_lose_no_word() {
    let text = "The first sentence has 1.5 units. ".repeat(80);
    let parts = passages(&text);
    assert!(parts.len() > 3 && parts.iter().all(|part| part.ends_with("units.")));
    assert_eq!(parts.join(" "), text.trim());
}

#[test]
fn what_reference_managers_write_is_read_and_a_broken_entry_costs_only_itself() {
    let (entries, broken) = bibtex::parse(
        r#"@string{jfe = "Journal of Field " # {Ecology}}
@article{broken, title = {Never closed,
@Article{muller_heat_2021,
  title = {Heat \& {CO2} in \textit{Carex} at 5\% {\textless} light},
  author = {M{\"u}ller, Zo\"{e} and Ada van der Meer and {Rock and Soil Group} and Dvo\v{r}\'ak, Jr, Jan and others},
  journaltitle = jfe, date = {2021-03-04}, pages = {11--19}, volume = 7, month = mar,
  doi = {10.1000/A\_B},
  file = {Snapshot:files/1/a.html:text/html;Full Text PDF:C\:\\Papers\\a\;b.pdf:application/pdf;/home/ada/c.PDF}
}"#,
    );
    assert_eq!((entries.len(), broken), (1, vec![2]));
    assert_eq!(
        entries[0].paper.reference(),
        "Müller Z, van der Meer A, Rock and Soil Group, Dvořák J (2021). Heat & CO2 in Carex at 5% < light. \
         Journal of Field Ecology 7, 11-19. doi:10.1000/a_b"
    );
    let files: Vec<_> = entries[0].files.iter().map(|file| file.to_str().unwrap()).collect();
    assert_eq!(files, [r"C:\Papers\a;b.pdf", "/home/ada/c.PDF"]);
}

#[test]
fn no_bibtex_leads_round_in_a_circle() {
    let deep = format!("{}x{}", r"\a{".repeat(20_000), "}".repeat(20_000));
    let doubling = "@string{b = b # b}\n".repeat(60);
    let (entries, broken) = bibtex::parse(&format!(
        "@string{{a = a}}\n{doubling}@misc{{own, crossref = {{own}}, title = a, abstract = {{For $5}}, journal = {{{deep}}}}}"
    ));
    assert_eq!((entries[0].paper.title.as_str(), entries[0].paper.summary.as_str(), broken), ("a", "For $5", vec![]));
}

#[test]
fn a_record_stays_text_in_bibtex_and_in_ris() {
    let author = |family: &str, given: &str| Author { family: family.into(), given: given.into() };
    let paper = Paper {
        key: "lind2020".into(),
        kind: PaperKind::Article,
        title: "50% of } \\input{secret} & $x_1$\nER  - ".into(),
        authors: vec![author("Lind", "Åsa"), author("Rock and Soil Group", "")],
        pages: "3-9".into(),
        ..Paper::default()
    };
    let written = bibliography::bibtex(&[&paper]);
    assert!(!written.contains("\\input") && written.contains("pages = {3--9}"));
    let read = &bibtex::parse(&written).0[0].paper;
    assert_eq!((read.title.as_str(), &read.authors), ("50% of } \\input{secret} & $x_1$ ER -", &paper.authors));
    let ris = bibliography::ris(&[&paper]);
    assert_eq!(ris.lines().filter(|line| line.starts_with("ER")).count(), 1);
    assert!(
        ris.starts_with("TY  - JOUR\r\n")
            && ris.contains("AU  - Lind, Åsa\r\n")
            && ris.contains("SP  - 3\r\nEP  - 9\r\n")
    );
}
