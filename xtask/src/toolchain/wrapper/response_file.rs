//! Words in a file, as gcc and clang read them.

pub fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.get_or_insert_default().extend(letters.next()),
            _ if quote == Some(letter) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && letter.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    words
}

pub fn join(words: &[String]) -> String {
    let quote = |word: &String| format!("\"{}\"\n", word.replace('\\', r"\\").replace('"', "\\\""));
    words.iter().map(quote).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn the_files_of_rustc_and_of_cmake_are_read() {
        assert_eq!(
            split("-o\nC:\\\\a\\ b\\\\c.so\r\n-shared\n"),
            ["-o", r"C:\a b\c.so", "-shared"]
        );
        assert_eq!(split("\"a b.o\"  -I'c d'/e"), ["a b.o", "-Ic d/e"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]
        #[test]
        fn any_words_survive_a_response_file(words in prop::collection::vec("[a \"'\\\\\n#é]*", 0..6)) {
            prop_assert_eq!(split(&join(&words)), words);
        }
    }
}
