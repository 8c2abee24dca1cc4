//! A path that is accepted stays inside its folder, and clashes with no other on any system.

use std::path::{Component, Path};

use host::archives::PathSet;
use proptest::prelude::*;
use study::Code;
use unicode_normalization::UnicodeNormalization;

fn refusal(paths: &[&str]) -> Option<Code> {
    let mut set = PathSet::default();
    paths.iter().find_map(|path| set.add_file(path).err()).map(|failure| failure.code)
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn an_accepted_path_has_only_plain_components(path in r"(a|é|\.|\.\.|/|/|\\|C:|\x00| ){0,7}") {
        let is_plain = |component| matches!(component, Component::Normal(_));
        let rebuilt: Vec<_> = Path::new(&path).iter().map(|name| name.to_str().unwrap()).collect();
        let is_safe = !path.is_empty()
            && Path::new(&path).components().all(is_plain)
            && rebuilt.join("/") == path
            && !path.contains(['\\', '\0'])
            && !path.starts_with("C:")
            && !path.split('/').any(host::is_reserved_name);
        prop_assert_eq!(refusal(&[&path]), (!is_safe).then_some(Code::AttachmentUnsafe));
    }

    #[test]
    fn another_spelling_is_a_duplicate(folder in "[a-cé-ëα-ω]{1,5}", file in "[a-cé-ëα-ω]{1,5}") {
        let path = format!("root/{folder}/{file}");
        let spellings = [
            path.clone(),
            path.nfd().collect(),
            format!("root/{folder}/{}", file.to_uppercase()),
            format!("root/{}/other", folder.to_uppercase()),
            format!("root/{folder}"),
            format!("{path}/below"),
        ];
        for spelling in spellings {
            prop_assert_eq!(refusal(&[&path, &spelling]), Some(Code::AttachmentUnsafe), "{}", &spelling);
            prop_assert_eq!(refusal(&[&spelling, &path]), Some(Code::AttachmentUnsafe), "{}", &spelling);
        }
        prop_assert_eq!(refusal(&[&path, &format!("{path}2"), &format!("root/{folder}2/{file}")]), None);
    }
}
