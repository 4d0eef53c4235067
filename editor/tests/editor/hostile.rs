//! Text as it is halfway through typing, and worse.

use crate::{examples, with};

#[test]
fn every_question_has_an_answer_in_damaged_text() {
    let mut seed = 7u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % bound
    };
    let scraps = ["", ".", "|", "(", "{", "}", "\"", "\"{.", "😀", "é.", "\r", "->", "#", "on ", "\nlet "];
    for mut text in examples().into_iter().filter(|text| text.len() < 4_000).cycle().take(60) {
        let start = text.floor_char_boundary(below(text.len()));
        let (end, scrap) = (text.floor_char_boundary(start + below(3) * below(200)), scraps[below(scraps.len())]);
        text.replace_range(start..end, scrap);
        let units = text.encode_utf16().count() as u32;
        let at = text[..start + scrap.len()].encode_utf16().count() as u32;
        with(&text, |document| {
            let analysis = document.analyse().unwrap();
            assert!(analysis.diagnostics.iter().all(|it| it.range.from <= it.range.to && it.range.to <= units));
            assert!(document.complete(at).unwrap().from <= at);
            assert!(document.hover(below(text.len() + 9) as u32).unwrap().is_none_or(|hover| hover.range.to <= units));
        });
    }
}

#[test]
fn deep_and_long_programs_do_not_overflow_the_stack() {
    let deep = format!("let a = {}1.", "(".repeat(100_000));
    let chain: String = (0..5_000).map(|number| format!("let a{number} = a{} | dedupe(1s)\n", number + 1)).collect();
    for text in [deep, chain, "operator a(s: stream) = s | a()\ninput i: {}\noutput o = i | a()".into()] {
        with(&text, |document| {
            assert!(!document.analyse().unwrap().ok);
            assert!(document.complete(u32::MAX).unwrap().from <= text.len() as u32);
        });
    }
}
