//! The exports of instruments and people: text around a table, odd endings, elapsed times, and options.

use std::fs;
use std::io::Write;

use attachments::profile;
use serde_json::{Value, json};
use study::{AttachmentType, Code, Profile, Result};
use tempfile::TempDir;

fn read(name: &str, content: impl AsRef<[u8]>, options: Value) -> Result<Profile> {
    let scratch = TempDir::new().unwrap();
    fs::write(scratch.path().join(name), content).unwrap();
    profile(&scratch.path().join(name), &serde_json::from_value(options).unwrap())
}

/// The names and the first rows, with bars between the cells.
fn shown(profile: &Profile) -> Vec<String> {
    let table = profile.table.as_ref().unwrap();
    let names = table.columns.iter().map(|column| column.name.clone()).collect();
    [&names].into_iter().chain(&table.preview).map(|row: &Vec<String>| row.join("|")).collect()
}

fn first_choice(name: &str, content: &str) -> String {
    let failure = read(name, content, json!({})).unwrap_err();
    assert_eq!(failure.code, Code::TableAmbiguous, "{failure:?}");
    failure.hint.lines().nth(1).unwrap().trim().split("  ").next().unwrap().to_owned()
}

const WELLS: &str = "well,aquifer,As\nW1,shallow,13.9\nW2,deep,6.4\nW3,deep,2.5\n";

#[test]
fn words_around_a_table_are_left_out_and_quoted() {
    let titles = "Well survey\nUnits: ug/L; reporting limit 2.0\n\n";
    for (footnotes, said) in [
        ("\nn.s. = not sampled\n", "n.s. = not sampled"),
        (",,\nNotes:,,\nThe pump of W2 ran dry,,\n", "Notes: / The pump of W2 ran dry"),
        ("\nSampled in May, June, and July by boat\n", "Sampled in May, June, and July by boat"),
    ] {
        let profile = read("a.csv", format!("{titles}{WELLS}{footnotes}"), json!({})).unwrap();
        assert_eq!(shown(&profile).join("\n") + "\n", WELLS.replace(',', "|"));
        assert!(profile.notes[0].ends_with("line 2. It says: \"Well survey / Units: ug/L; reporting limit 2.0\"."));
        assert!(profile.notes[1].ends_with(&format!("from line 9. It says: {said:?}.")), "{:?}", profile.notes);
    }
    let aligned = format!("{}\nThe pump ran dry on day 2\n", WELLS.replace(',', " "));
    assert_eq!(read("a.txt", aligned, json!({"separator": "whitespace"})).unwrap().table.unwrap().rows, 3);
}

#[test]
fn a_quotation_is_short_and_holds_no_row() {
    let content = format!("W0,deep,77.7\nW0 deep 77.7\n{}\n{WELLS}Total,,88.8\nBy the county\n", "word ".repeat(400));
    let notes = read("a.csv", content, json!({"header_row": 4, "last_row": 7})).unwrap().notes.join("\n");
    assert!(notes.contains("\"word word") && notes.contains("\"By the county\"") && notes.len() < 800, "{notes}");
    assert!(!notes.contains("77.7") && !notes.contains("88.8"), "{notes}");
}

#[test]
fn a_last_row_that_may_be_data_is_a_question() {
    for end in ["\nW4\n", "\nW4,deep\n", "\nOld Mill\n", "\nW4 deep 3.5\n", "n.s. = not sampled\n"] {
        assert_eq!(read("a.csv", format!("{WELLS}{end}"), json!({})).unwrap_err().code, Code::TableAmbiguous, "{end}");
    }
    let sites = "site,v\nNorth of the mill,1\nFen,2\nMoor,3\n\nSouth of the mill\n";
    assert_eq!(read("a.csv", sites, json!({})).unwrap_err().code, Code::TableAmbiguous);
    let goes_on = format!("{WELLS}\nThe second day of work\nW4,deep,3.5\n");
    assert_eq!(read("a.csv", goes_on, json!({})).unwrap_err().code, Code::TableAmbiguous);
}

#[test]
fn the_likeliest_choice_comes_first() {
    let survey = "Date,Progress,Q1\nStart Date,Progress,How well?\n{a},{b},{c}\n2025-03-01,100,2\n";
    assert_eq!(first_choice("a.csv", survey), "{header_row: 1, first_row: 4}");
    let grouped = "Leaf,Leaf,Air\nE,A,T\nmol,mol,K\n1.5,2.5,290\n1.25,2.75,291\n1.75,2.25,292\n1.5,2.5,293\n";
    assert_eq!(first_choice("a.csv", grouped), "{header_row: 2, first_row: 4}");
    let annotated = "Title,a,b\nAge,old,young\nBegin\nID,S1,S2\n".to_owned() + &"p,1.5,2.5\n".repeat(6);
    assert_eq!(first_choice("a.csv", &annotated), "{header_row: 4}");
    let sweep = format!("Version 1\n0,2,0\n8\nFreq Ampl\n{}", "10.5,0,3.5,1\n7.5,0,2.5,4\n".repeat(4));
    assert_eq!(first_choice("a.csv", &sweep), "{header_row: 0, first_row: 5}");
    assert_eq!(first_choice("a.csv", &format!("{WELLS}>>>End of the data<<<\n")), "{last_row: 4}");
    assert_eq!(first_choice("a.csv", "t,v\n0:00:00,1\n12:00:00,2\n36:00:00,3\n"), r#"{elapsed: {"t":"hours"}}"#);
}

#[test]
fn a_table_is_known_by_its_content() {
    let table = "Instrument file\n\nf\tZ\n10.5\t1.5\n5.5\t2.5\n2.5\t4.5\n1.5\t8.5\n";
    for name in ["a.mpt", "a.lvm", "a.DTA", "a.data", "a.xls", "a"] {
        assert_eq!(shown(&read(name, table, json!({})).unwrap())[..2], ["f|Z", "10.5|1.5"], "{name}");
    }
    for (name, content) in [
        ("a.yaml", "name: run\nsteps: 10\nrate: 0.5\nseed: 3\ndepth: 4\n"),
        ("a.py", "a = 1\nb = 2\nc = 3\nd = 4\nprint(a, b)\n"),
        ("a.xyz", "3\nwater\nO 0.0 0.0 0.1\nH 0.0 0.7 -0.4\nH 0.0 -0.7 -0.4\n"),
        ("a.json", "[\n1,\n2,\n3,\n4,\n5\n]"),
        ("a.json", "[{\"a\": 1}, 2]"),
    ] {
        assert_eq!(read(name, content, json!({})).unwrap().kind, AttachmentType::File, "{content}");
    }
}

#[test]
fn an_export_of_sections_offers_its_tables() {
    let settings: String = (1..30).map(|index| format!("* Setting {index} = on\n")).collect();
    let rows = |row: fn(u32) -> String| (1..7).map(row).collect::<String>();
    let (raw, results) = (rows(|it| format!("{it}\t1\t9{it}.5\n")), rows(|it| format!("{it}\ts{it}\t2{it}.5\t7\n")));
    let export = format!("{settings}[Raw]\nWell\tCycle\tRn\n{raw}[Results]\nWell\tName\tCT\tTm\n{results}");
    assert_eq!(first_choice("a.txt", &export), "{table: 1}");
    for options in [json!({"table": 2}), json!({"header_row": 39, "last_row": 45})] {
        assert_eq!(shown(&read("a.txt", &export, options).unwrap())[..2], ["Well|Name|CT|Tm", "1|s1|21.5|7"]);
    }
}

#[test]
fn aligned_cells_may_hold_spaces_or_nothing() {
    let text = "plot  site        ph\n   1  North Fen  6.1\n   2  Moor\n  10  Old Mill   6.7\n  11             7.0\n";
    let rows = ["plot|site|ph", "1|North Fen|6.1", "2|Moor|", "10|Old Mill|6.7", "11||7.0"];
    assert_eq!(shown(&read("a.txt", text, json!({})).unwrap()), rows);
    for (text, start) in [
        ("id  wet  dry\n1   2.5\n2        1.5\n3   3.5\n", ["id|wet|dry", "1|2.5|", "2||1.5"]),
        ("id  dry mass\n1   2.5\n2   1.5\n3   3.5\n", ["id|dry mass", "1|2.5", "2|1.5"]),
        ("site     n\n-------- ---\nOld Mill 125\nFen       30\nMoor       4\n", ["site|n", "Old Mill|125", "Fen|30"]),
    ] {
        assert_eq!(shown(&read("a.txt", text, json!({})).unwrap())[..3], start);
    }
}

#[test]
fn an_option_is_obeyed_or_refused() {
    let lines = "{\"a\": 1}\n";
    for (name, content, options) in [
        ("a.csv", WELLS, json!({"sheet": "Data"})),
        ("a.csv", WELLS, json!({"unnamed_column": "first"})),
        ("a.csv", WELLS, json!({"number_columns": ["well"]})),
        ("a.csv", WELLS, json!({"elapsed": {"As": "hours"}})),
        ("a.csv", WELLS, json!({"stack": true})),
        ("a.csv", "\u{feff}a,b\n1,2\n", json!({"encoding": "windows-1251"})),
        ("a.jsonl", lines, json!({"header_row": 2})),
        ("a.jsonl", lines, json!({"range": "A1:A2"})),
        ("a.csv", WELLS, json!({"variable": "well"})),
        ("a.pdf", "%PDF-1.7\n", json!({"separator": "tab"})),
        ("a.txt", "It rained all day.\n", json!({"decimal": "comma"})),
    ] {
        let option = options.as_object().unwrap().keys().next().unwrap().clone();
        assert!(read(name, content, options).unwrap_err().message.contains(&format!("option {option}")), "{option}");
    }
    assert_eq!(shown(&read("a.log", "a:b\tc\nx\ty\n", json!({"separator": "tab"})).unwrap()), ["a:b|c", "x|y"]);
}

#[test]
fn times_dates_and_padded_digits_become_numbers() {
    let content = "t,day,gas,Dec\n0:00:00,2025-03-05,00414,0.5\n1:30:00,2025-03-01,1002,***\n36:00:00,,0000,0.25\n";
    let options = json!({"elapsed": {"t": "hours", "day": "days"}, "number_columns": ["gas"]});
    let profile = read("a.csv", content, options).unwrap();
    assert_eq!(shown(&profile)[1..], ["0|4|414|0.5", "1.5|0|1002|", "36||0|0.25"]);
    let greatest: Vec<_> = profile.table.unwrap().columns.iter().map(|column| column.max).collect();
    assert_eq!(greatest, [36.0, 4.0, 1002.0, 0.5].map(Some));
    assert!(profile.notes.join(" ").contains("days since the earliest date, 2025-03-01"));
    assert_eq!(shown(&read("a.csv", "p,mark\n0.5,*\n0.001,***\n", json!({})).unwrap())[2], "0.001|***");
}

#[test]
fn times_with_days_and_numbers_with_a_unit_become_numbers() {
    let content = "t,share,from,to\n23:00:00,2.5 %,2025-03-02,2025-03-09\n1.06:00:00,40%,2025-03-01,2025-03-04\n\
                   \"2 days, 0:30:00\",-,2025-03-03,2025-03-05\n";
    let options = json!({"elapsed": {"t": "hours", "from": "days", "to": "days"}, "number_columns": ["share"]});
    assert_eq!(shown(&read("a.csv", content, options).unwrap())[1..], ["23|2.5|1|8", "30|40|0|3", "48.5||2|4"]);
    for mixed in ["5 mg\n2 g\n", "5 mg\n2\n", "5 g\n2 mg\n", "5-\n2-\n"] {
        assert!(read("a.csv", format!("mass\n{mixed}"), json!({"number_columns": ["mass"]})).is_err(), "{mixed}");
    }
}

#[test]
fn a_summary_or_a_setting_below_the_data_is_a_question() {
    let particles = " ,Label,Area\n1,a.tif,10.5\n2,a.tif,12.5\n3,a.tif,17.5\n4,Mean,13.5\n5,SD,3.606\n";
    assert_eq!(first_choice("a.csv", particles), "{last_row: 4}");
    assert_eq!(first_choice("a.csv", &format!("{WELLS},,\nEnd time:,11:00,\n")), "{last_row: 5}");
    assert_eq!(first_choice("a.csv", &format!("{WELLS}\nBlank,\nLamp,on\n")), "{last_row: 5}");
}

#[test]
fn subtotals_are_a_question_and_rows_that_only_look_alike_are_not() {
    let sheet = |mean: &str| {
        format!("group,mouse,mass\nwt,1,20\n,2,21\n,3,23\n,M,{mean}\n,S,1.53\nko,1,24\n,2,28\n,3,26\n,M,26\n,S,2\n")
    };
    assert_eq!(first_choice("a.csv", &sheet("21.3")), "{subtotals: leave_out}");
    let options = json!({"subtotals": "leave_out", "fill_down": ["group"]});
    let profile = read("a.csv", sheet("21.3"), options.clone()).unwrap();
    assert_eq!(shown(&profile)[1..], ["wt|1|20", "wt|2|21", "wt|3|23", "ko|1|24", "ko|2|28"]);
    assert_eq!(profile.table.unwrap().rows, 6);
    assert!(read("a.csv", sheet("21.5"), options).unwrap_err().message.contains("option subtotals"));
    for (mean, options) in [("21.5", json!({"fill_down": []})), ("21.3", json!({"fill_down": [], "subtotals": "read"}))]
    {
        assert_eq!(read("a.csv", sheet(mean), options).unwrap().table.unwrap().rows, 10);
    }
}

#[test]
fn groups_that_only_the_layout_shows_are_asked_about_or_noted() {
    assert_eq!(first_choice("a.csv", "diet,mass\nchow,20\n,21\nfat,25\n,27\n"), r#"{fill_down: ["diet"]}"#);
    let notes = |content: &str| read("a.csv", content, json!({})).unwrap().notes.join(" ");
    assert_eq!(notes("mass,remark\n20,wet\n21,\n25,dry\n27,\n"), "");
    assert!(notes("mouse,mass\nChow,\nm1,20\nm2,21\nFat,\nm3,25\nm4,27\n").contains("only a label"));
    assert!(notes("0.5,0.25,0.4\n0.1,0.7,0.2\n\n0.3,0.9,0.1\n0.6,0.2,0.8\n").contains("2 blocks"));
}

#[test]
fn a_header_with_another_title_in_its_corner_starts_a_table() {
    for (names, gap) in [("1,2,3", ""), ("1,2,3", "\n"), ("left,right,top", "")] {
        let block = |title| format!("{title},{names}\nA,0.512,0.25,1.75\nB,0.125,2.75,0.35\n{gap}");
        let plates = block("OD") + &block("GFP");
        assert_eq!(first_choice("a.csv", &plates), "{table: 1}");
        assert!(shown(&read("a.csv", plates, json!({"table": 2})).unwrap())[0].starts_with("GFP|"));
    }
    let scores = "id,1,2,3\na,2,2,5\nb,1,2,3\nc,4,1,1\n";
    assert_eq!(read("a.csv", scores, json!({"header_row": 1})).unwrap().table.unwrap().rows, 3);
}

#[test]
fn a_control_character_becomes_its_picture() {
    let profile = read("a.csv", "gr\x1boup,v\na\x1b[31m,1\na\u{9b}\u{ffff},2\nb,\x07\n", json!({})).unwrap();
    assert_eq!(shown(&profile), ["gr oup|v", "a␛[31m|1", "a\u{fffd}\u{fffd}|2", "b|␇"]);
    assert!(!json!(profile).to_string().contains("\\u00"));
}

#[test]
fn earlier_rules_read_as_they_did() {
    for rules in [1, 2] {
        let read = |name, content: &str| read(name, content, json!({"rules": rules, "sheet": "idle"}));
        assert_eq!(read("a.data", WELLS).unwrap().kind, AttachmentType::File);
        assert_eq!(read("a.json", "[{\"a\": 1}]").unwrap().kind, AttachmentType::File);
        let content = "g,t,v\na\x1b,0:00:00,1\nb,36:00:00,***\nc,37:00:00,2\n";
        assert_eq!(shown(&read("a.csv", content).unwrap())[1..3], ["a\x1b|0:00:00|1", "b|36:00:00|***"]);
    }
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_compressed_text_is_read_within_the_limit_of_expansion() {
    let plain = shown(&read("a.csv", WELLS, json!({})).unwrap());
    let packed = gzip(WELLS.as_bytes());
    assert_eq!(shown(&read("a.csv.gz", &packed, json!({})).unwrap()), plain);
    for skipped in [&b""[..], b"\x50\x2a\x4d\x18\0\0\0\0"] {
        let frames = [skipped, &zstd::encode_all(WELLS.as_bytes(), 1).unwrap()].concat();
        assert_eq!(shown(&read("a.csv.zst", frames, json!({})).unwrap()), plain);
    }
    assert_eq!(read("a.csv.gz", &packed[..packed.len() - 9], json!({})).unwrap_err().code, Code::AttachmentUnreadable);
    assert_eq!(read("a.tar.gz", gzip(&[0; 512]), json!({})).unwrap().kind, AttachmentType::File);

    let mebibyte = zstd::encode_all([&b"[{}"[..], &[b' '; 1 << 20]].concat().as_slice(), 1).unwrap();
    assert_eq!(read("a.json.zst", mebibyte.repeat(51), json!({})).unwrap_err().code, Code::AttachmentLimit);
}

#[test]
fn json_arrays_and_arff_are_tables() {
    let array = "[\n {\"a\": 0.10000000000000000001, \"b\": NaN},\n {\"b\": 2, \"c\": \"x\"}\n]";
    assert_eq!(shown(&read("a.json", array, json!({})).unwrap()), ["a|b|c", "0.10000000000000000001||", "|2|x"]);
    let head = "% A trial\n@RELATION t\n@attribute 'dry mass' real\n@attribute kind {01,'a, b','?'}\n@DATA\n";
    let profile = read("a.arff", format!("{head}1.5, 01\n?,'a, b' % wet\n2,?\n3,'?'\n"), json!({})).unwrap();
    assert_eq!(shown(&profile), ["dry mass|kind", "1.5|01", "|a, b", "2|", "3|?"]);
    assert!(read("a.arff", format!("{head}{{0 1.5, 1 01}}\n"), json!({})).unwrap_err().message.contains("sparse"));
}

#[test]
fn a_folder_of_one_layout_is_stacked() {
    let scratch = TempDir::new().unwrap();
    let write = |name, content| fs::write(scratch.path().join(name), content).unwrap();
    // Alone, the first file would leave its decimal mark open.
    write("a.csv", "Plate of Monday\n\nwell;od\nA1;1,250\nA2;2,500\n");
    write("b.csv", "well;od\nA1;0,5\n\nThe lamp was changed today\n");
    write("README.md", "Two plates.\n");
    let options = serde_json::from_value(json!({"stack": true})).unwrap();
    let stacked = profile(scratch.path(), &options).unwrap();
    assert_eq!(shown(&stacked), ["well|od|file", "A1|1.250|a.csv", "A2|2.500|a.csv", "A1|0.5|b.csv"]);
    let notes = stacked.notes.join("\n");
    assert!(["README.md", "Plate of Monday", "The lamp"].iter().all(|said| notes.contains(said)), "{notes}");
    write("c.csv", "od;well\n0,5;A1\n");
    assert!(profile(scratch.path(), &options).unwrap_err().message.contains("\"od\" in \"c.csv\""));
}
