//! Each file in `mistakes/` has a snapshot of all that the compiler says about it.

use crate::compile;

#[test]
fn each_mistake_gives_one_message_that_leads_to_the_fix() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_end/mistakes");
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let said = compile(&std::fs::read_to_string(&path).unwrap()).map_or_else(|errors| errors, |it| it.warnings);
        // The library's line numbers change with every edit of it.
        let lines = said
            .render(false)
            .lines()
            .map(|line| line.split(", at library/").next().unwrap().to_owned() + "\n")
            .collect::<String>();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), lines);
        });
    }
}

#[test]
fn a_program_cannot_steer_the_terminal() {
    let said = compile("use \"\\u{1b}[2J\\u{202e}\" # \u{1b}[31m \u{9b}1m \u{202e}").err().unwrap().render(false);
    assert!(said.contains("cannot use"), "{said}");
    assert!(!said.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{said:?}");
}
