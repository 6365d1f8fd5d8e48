//! Blanks what looks like a secret on a command line, since traces and pages get passed around.

/// What stands in a secret's place.
const BLANK: &str = "***";

/// A name with one of these anywhere in it is that of a secret.
const STEMS: &[&str] =
    &["password", "passwd", "passphrase", "secret", "credential", "apikey", "authorization"];
/// So is a name whose last word is one of these. They also begin harmless names, such as `token-count`.
const LAST_WORDS: &[&str] = &["token", "key", "pass", "pwd", "pw", "auth", "cookie", "bearer", "signature"];

/// The command line with `***` for the values in `--password=x`, `--api-token x`, `SECRET=x`,
/// `scheme://user:x@host` and `?token=x`.
pub fn blank(words: &[String]) -> Vec<String> {
    let mut is_value = false;
    let blank_word = |word: &String| {
        let blanked = if is_value && !word.starts_with("--") { BLANK.into() } else { blank_within(word) };
        is_value = word.starts_with('-') && !word.contains('=') && is_secret(word);
        blanked
    };
    words.iter().map(blank_word).collect()
}

fn is_secret(name: &str) -> bool {
    let last_word_starts = name.char_indices().zip(name.chars().skip(1)).filter(|&((_, before), letter)| {
        !before.is_alphanumeric() || before.is_lowercase() && letter.is_uppercase()
    });
    let start = last_word_starts.last().map_or(0, |((at, before), _)| at + before.len_utf8());
    let (name, last_word) = (name.to_lowercase(), name[start..].to_lowercase());
    STEMS.iter().any(|stem| name.contains(stem))
        || LAST_WORDS.contains(&&*last_word)
        || name.ends_with("token")
}

/// A secret may hold any character, so all that follows its name in the word goes.
fn blank_within(word: &str) -> String {
    let word = without_url_password(word);
    let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    for (at, separator) in word.match_indices(['=', ':', ' ']) {
        let before = word[..at].trim_end_matches(['"', '\'', ' ']);
        let name = &before[before.trim_end_matches(is_in_name).len()..];
        if is_secret(name) && (separator != " " || name.starts_with('-')) {
            return format!("{}{BLANK}", &word[..=at]);
        }
    }
    word
}

fn without_url_password(word: &str) -> String {
    let blanked = || {
        let (scheme, rest) = word.split_once("://")?;
        let (login, place) = rest.rsplit_once('@')?;
        match login.split_once(':') {
            Some((user, _)) => Some(format!("{scheme}://{user}:{BLANK}@{place}")),
            // A token is often given in the user's place.
            None => (!login.contains('/')).then(|| format!("{scheme}://{BLANK}@{place}")),
        }
    };
    blanked().unwrap_or_else(|| word.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blanked(line: &str) -> String {
        blank(&line.split('|').map(String::from).collect::<Vec<_>>()).join("|")
    }

    #[test]
    fn the_values_of_secrets_go_and_their_names_stay() {
        let cases = [
            ("app|--password=a b=c|-n|4", "app|--password=***|-n|4"),
            ("--api-token|-x1|in.dat", "--api-token|***|in.dat"),
            (
                "--accessKey|x|AWS_SECRET_ACCESS_KEY=x|db.pass=x",
                "--accessKey|***|AWS_SECRET_ACCESS_KEY=***|db.pass=***",
            ),
            ("--db=pg://ann:x@host/db|https://x@host", "--db=pg://ann:***@host/db|https://***@host"),
            ("https://host/a?b=1&token=x", "https://host/a?b=1&token=***"),
            (r#"{"Password": "x"}|Authorization: Bearer x"#, r#"{"Password":***|Authorization:***"#),
            ("-c|train --token x", "-c|train --token ***"),
        ];
        for (line, expected) in cases {
            assert_eq!([blanked(line), blanked(expected)], [expected; 2]);
        }
    }

    #[test]
    fn other_words_stay() {
        let line = "secret|in.key|--max-tokens|5|--passes=3|--monkey=1|--no-auth|--keys=é|http://host/a@b|the key is";
        assert_eq!(blanked(line), line);
    }
}
