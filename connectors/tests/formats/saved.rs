//! A file as people save it reads the same as a clean one.

use std::io::Write;

use crate::support::*;

const FIELDS: &str = "time:time unit_price:float name:text ok:bool";
const CSV: &str = "time,unit_price,name,ok\n2024-01-31T09:00:00Z,1234.5,Zoë,true\n2024-01-31T09:00:01Z,-2,a b,false\n";
const JSON: &str = r#"{"time":"2024-01-31T09:00:00Z","unit_price":1234.5,"name":"Zoë","ok":true}
{"time":"2024-01-31T09:00:01Z","unit_price":-2,"name":"a b","ok":false}
"#;
const EVENTS: [&str; 2] = ["2024-01-31T09:00:00Z 1234.5 Zoë true", "2024-01-31T09:00:01Z -2.0 a b false"];

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[test]
fn encodings_line_ends_and_compression_change_nothing() {
    for clean in [CSV, JSON] {
        let utf_16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
        let (marked, (head, tail)) = (format!("\u{feff}{clean}"), clean.as_bytes().split_at(30));
        for bytes in [
            clean.into(),
            marked.clone().into_bytes(),
            utf_16(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
            utf_16(&marked, u16::to_be_bytes),
            utf_16(clean, u16::to_le_bytes),
            encoding_rs::WINDOWS_1252.encode(clean).0.into_owned(),
            clean.replace('\n', "\r\n").into_bytes(),
            clean.replace('\n', "\r").into_bytes(),
            clean.replace('\n', "\r\r\n").into_bytes(),
            clean.replace('\n', "\n\n  \n").into_bytes(),
            clean.trim_end().into(),
            [gzip(head), gzip(tail)].concat(),
            [zstd(head), zstd(tail)].concat(),
            gzip(&utf_16(&marked, u16::to_le_bytes)),
        ] {
            read("no-extension", bytes, FIELDS).is(&EVENTS);
        }
    }
}

#[test]
fn the_layouts_of_spreadsheets_change_nothing() {
    let quoted = format!("\"{}\"", CSV.trim_end().replace(',', "\",\"").replace('\n', "\"\n\""));
    for text in [
        CSV.replace(',', ";"),
        CSV.replace(',', ";").replace("1234.5", "1.234,5"),
        CSV.replace(',', "\t").replace("1234.5", "1234,5"),
        CSV.replace(',', "|"),
        CSV.replace(',', ", "),
        CSV.replace('\n', ",\n") + ",,,,\n,,,,\n",
        format!("sep=:\n{}", quoted.replace(',', ":")),
        quoted,
        CSV.replace("time,unit_price", "TIME , Unit Price"),
        CSV.replace("true", "TRUE").replace("1234.5", "1.2345E+03"),
        format!("Sales report,,,\n,,,\n# Exported: 2024-02-01\nTime,12:00\nDetails,Values,,\n{CSV}"),
        CSV.replace("true\n", "true\n\u{feff}time,unit_price,name,ok\n"),
    ] {
        read("X.CSV", &text, FIELDS).is(&EVENTS);
    }
    assert_eq!(read("x.csv", format!("Title\n\n{CSV}"), FIELDS).skipped, 1);
}

#[test]
fn another_code_page_is_rejected_until_it_is_named() {
    let western = read("x.csv", b"name\nok\ncaf\xe9\n", "name:text");
    assert!(western.is(&["ok", "café"]).notices[0].starts_with("x.csv:3: this is not UTF-8"));
    let cyrillic = encoding_rs::WINDOWS_1251.encode("name\nПривет\n").0;
    read("x.csv", &cyrillic, "name:text").is(&["! 2 malformed: the record is damaged, or in an encoding that needs"]);
    read("x.csv", b"name\n\xc3\xa9 \xc3\n", "name:text").is(&["! 2 malformed"]);
    let named = |label: &str| options(|it| it.encoding = Some(label.to_owned()));
    read_with("x.csv", &cyrillic, &[spec("name:text")], &named("cp1251")).is(&["Привет"]);
    read_with("x.csv", b"name\ncaf\xe9\n", &[spec("name:text")], &named("utf-8")).is(&["! 2 malformed"]);
    read_with("x.csv", "", &[spec("name:text")], &named("klingon")).fails("no encoding `klingon`");
    read("x.csv", b"\xff\xfea\0\n\0\x00\xd8\n\0b\0", "a:text").is(&["! 2 malformed", "b"]);
}

#[test]
fn a_compressed_file_that_is_cut_short_is_an_error_and_gives_no_half_record() {
    let text: String = (0..40).map(|number| format!("{}\n", 1_000_000 + number * 7919)).collect();
    for packed in [gzip(format!("n\n{text}").as_bytes()), zstd(format!("n\n{text}").as_bytes())] {
        for length in 4..packed.len() {
            let read = read_once(file("x", &packed[..length]), &[spec("n:int")], &options(|_| {}));
            read.fails("data is cut short");
            assert!(read.items.iter().zip(text.lines()).all(|(item, line)| item == line), "{read:?}");
        }
    }
}

#[test]
fn what_is_not_text_is_named() {
    read("x.csv", b"PK\x03\x04...", "a:int").fails("cannot read x.csv: it is a zip archive or a workbook");
    let folder = tempfile::tempdir().unwrap();
    let read = |path| read_once(tappet_connectors::Location::File(path), &[spec("a:int")], &options(|_| {}));
    read(folder.path().to_owned()).fails("it is a folder");
    read(folder.path().join("absent.csv")).fails("absent.csv");
}
