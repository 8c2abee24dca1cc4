//! The reader of documents.

use std::fs;

use jobs::{
    Document, DocumentContent, DocumentKind, DocumentPage, DocumentRequest, DocumentView, Input, read_document,
};
use study::{Code, Result};

use crate::lab::Lab;
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![documents_come_by_page, images_come_as_pictures, unreadable_files_are_refused];

const ALL_TEXT: DocumentView = DocumentView::Text { most_pages: usize::MAX };

async fn lab_with_documents() -> Lab {
    let lab = Lab::new().await;
    for file in lab.complete(include_str!("make_documents.py")).await.outputs {
        lab.write(&file.name, fs::read(file.path).unwrap());
    }
    lab.kernel.stop().await;
    lab
}

async fn read(lab: &Lab, name: &str, page: usize, view: DocumentView) -> Result<Document> {
    let (file, folder) =
        (Input { name: name.to_owned(), path: lab.root.path().join(name) }, lab.folders.data.join("reader"));
    let request = DocumentRequest { file, page, view };
    let document = read_document(&lab.folders, folder.clone(), lab.spec.environment.clone(), request).await;
    assert!(!folder.exists());
    document
}

async fn pages(lab: &Lab, name: &str, page: usize, view: DocumentView) -> (DocumentKind, usize, Vec<DocumentPage>) {
    let Document { kind, page_count, content } = read(lab, name, page, view).await.unwrap();
    let DocumentContent::Pages(pages) = content else { panic!("{name} came as a picture") };
    (kind, page_count, pages)
}

async fn picture(lab: &Lab, name: &str, page: usize, view: DocumentView) -> image::RgbImage {
    let document = read(lab, name, page, view).await.unwrap();
    let DocumentContent::Picture(picture) = document.content else { panic!("{name} came as text") };
    let image = image::load_from_memory(&picture.png).unwrap().into_rgb8();
    assert_eq!(image.dimensions(), (picture.width, picture.height));
    image
}

async fn documents_come_by_page() {
    let lab = lab_with_documents().await;
    let (kind, count, pdf) = pages(&lab, "method.pdf", 1, ALL_TEXT).await;
    let pdf: Vec<_> = pdf.iter().map(|page| (page.number, &*page.text, page.is_scan, page.has_images)).collect();
    assert_eq!((kind, count), (DocumentKind::Pdf, 3));
    assert_eq!(pdf, [(1, "Dose: 4 mg/kg\nSecond line", false, false), (2, "", true, true), (3, "", false, false)]);
    let drawn = picture(&lab, "method.pdf", 1, DocumentView::Picture).await;
    assert_eq!((drawn.dimensions(), drawn[(0, 0)].0), ((784, 1568), [255; 3]));
    assert!(drawn.pixels().any(|pixel| pixel.0 == [0; 3]));

    let (kind, _, word) = pages(&lab, "method.docx", 1, ALL_TEXT).await;
    let text =
        "## Method\n\nPlate 10^(3) cells\n\n| Dose |  | n |\n| 1\\|2 | mg kg | 6 |\n\n- Weigh\n\nCL = (dose)/(AUC)";
    assert_eq!((kind, &*word[0].text), (DocumentKind::Docx, text));

    // Its name does not make it a PDF.
    let long: String = (0..1000).map(|number| format!("# Größe {number}\nof the sample.\n\n")).collect();
    lab.write("notes.pdf", &long);
    let (kind, count, all) = pages(&lab, "notes.pdf", 1, ALL_TEXT).await;
    assert_eq!((kind, count, all.iter().map(|page| &*page.text).collect::<String>()), (DocumentKind::Text, 5, long));
    assert!(all.iter().all(|page| page.text.starts_with('#') && page.text.chars().count() <= 6000));
    assert_eq!(pages(&lab, "notes.pdf", 2, DocumentView::Text { most_pages: 2 }).await.2, all[1..3]);
    for (bytes, text) in [(&b"5 \xb5g\r\n"[..], "5 µg\n"), (b"\xff\xfe\xb5\0g\0", "µg"), (b"", "")] {
        lab.write("short.txt", bytes);
        assert_eq!(pages(&lab, "short.txt", 1, ALL_TEXT).await.2[0].text, text);
    }
}

async fn images_come_as_pictures() {
    let lab = lab_with_documents().await;
    for name in ["red.png", "red.gif", "red.bmp", "red.webp"] {
        let image = picture(&lab, name, 1, ALL_TEXT).await;
        assert!(image.dimensions() == (40, 20) && matches!(image[(9, 9)].0, [250..=255, 0..5, 0..5]), "{name}");
    }
    let view = DocumentView::Picture;
    assert_eq!(picture(&lab, "turned.jpg", 1, view).await.dimensions(), (392, 1568));
    assert_eq!(picture(&lab, "clear.png", 1, view).await[(0, 0)].0, [255; 3]);
    assert_eq!(picture(&lab, "stack.tiff", 2, view).await.into_raw(), [0, 0, 0, 255, 255, 255]);
    assert_eq!(picture(&lab, "noise.bmp", 1, view).await.dimensions(), (880, 880));
}

async fn unreadable_files_are_refused() {
    let lab = lab_with_documents().await;
    for name in ["method.pdf", "method.docx", "turned.jpg"] {
        let whole = fs::read(lab.root.path().join(name)).unwrap();
        lab.write(&format!("cut-{name}"), &whole[..whole.len() / 4]);
    }
    let wide: Vec<_> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    lab.write("locked.docx", [&b"\xd0\xcf\x11\xe0"[..], &wide].concat());
    lab.write("data.bin", b"\x01\0\x02");
    fs::File::create(lab.root.path().join("huge.txt")).unwrap().set_len(257 << 20).unwrap();
    for (name, code, said) in [
        ("locked.pdf", Code::AttachmentUnreadable, "is encrypted"),
        ("locked.docx", Code::AttachmentUnreadable, "is encrypted"),
        ("cut-method.pdf", Code::AttachmentUnreadable, "is damaged"),
        ("cut-method.docx", Code::AttachmentUnreadable, "is damaged"),
        ("cut-turned.jpg", Code::AttachmentUnreadable, "is damaged"),
        ("missing.pdf", Code::AttachmentUnreadable, "is missing"),
        ("sheet.xlsx", Code::AttachmentUnreadable, "is not a PDF"),
        ("data.bin", Code::AttachmentUnreadable, "is not a PDF"),
        ("huge.txt", Code::AttachmentLimit, "256 MiB"),
        ("bomb.docx", Code::AttachmentLimit, "512 MiB"),
        ("vast.tiff", Code::AttachmentLimit, "20,000 by 10,000"),
    ] {
        let failure = read(&lab, name, 1, ALL_TEXT).await.unwrap_err();
        assert!(
            failure.code == code && failure.message.starts_with(name) && failure.message.contains(said),
            "{failure}"
        );
    }
    for page in [0, 4] {
        assert_eq!(read(&lab, "method.pdf", page, ALL_TEXT).await.unwrap_err().hint, "Its pages are 1 to 3.");
    }
    assert_eq!(read(&lab, "method.docx", 1, DocumentView::Picture).await.unwrap_err().code, Code::InvalidRequest);
}
