//! What counts as the same output of a second run.

use study::Tolerance;
use verdict::difference;

fn agree(name: &str, first: impl AsRef<[u8]>, second: impl AsRef<[u8]>) -> bool {
    difference(name, first.as_ref(), second.as_ref(), Tolerance::default()).is_none()
}

#[test]
fn numbers_may_move_within_the_tolerance_and_words_may_not() {
    assert!(agree("a.json", r#"{"mean": 0.30000000000000004, "n": [1e-20]}"#, r#"{"mean": 0.3, "n": [-0.0]}"#));
    assert!(agree("a.txt", "The mean is 2.0000000001.", "The mean is   2."));
    assert!(!agree("a.csv", "x,0.301", "x,0.3"));
    assert!(!agree("a.csv", "x,inf", "x,3"));
    assert!(!agree("a.csv", "up,1", "down,1"));
    assert!(!agree("a.csv", "1\n2", "1"));
}

#[test]
fn a_pictures_metadata_is_ignored_and_its_content_is_not() {
    let png = |text: &[u8; 2], pixels: &[u8; 2]| {
        [b"\x89PNG\r\n\x1a\n\0\0\0\x02tEXt", &text[..], b"....\0\0\0\x02IDAT", pixels, b"...."].concat()
    };
    assert!(agree("a.png", png(b"ab", b"xy"), png(b"cd", b"xy")));
    assert!(!agree("a.png", png(b"ab", b"xy"), png(b"ab", b"xz")));
    let svg = |date: &str, id: &str, x: u8| {
        format!(
            r##"<svg><metadata>{date}</metadata><g id="{id}"/><use href="#{id}" clip-path="url(#{id})" x="{x}"/></svg>"##
        )
    };
    assert!(agree("a.svg", svg("today", "m1f", 1), svg("later", "p2e", 1)));
    assert!(!agree("a.svg", svg("today", "m1f", 1), svg("today", "m1f", 2)));
}
