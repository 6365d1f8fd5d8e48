//! Text from a trace, made safe for a terminal and for a shell, and text from people's files.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// `text` with its control characters spelt out, so that it cannot steer a terminal or reorder a line.
pub fn safe(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let spelt = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spelt).collect::<String>().into()
}

/// A path as one word of a command that the user may paste.
pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.starts_with('-') { quoted(&format!("./{text}")) } else { quoted(&text) }
}

/// Any text as one word of a command that the user may paste.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(&safe(text)).expect("`safe` spells out NUL, which alone cannot be quoted").into_owned()
}

/// A small text file that a person may have written. A byte order mark is followed, and removed.
pub fn read_text(path: &Path, most_mebibytes: u64) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), most_mebibytes << 20);
    File::open(path)?.take(most + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= most, "it is over {most_mebibytes} MiB");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_steer_the_terminal() {
        assert_eq!(safe("a\x1b[2J\n\u{202e}é追"), "a\\u{1b}[2J\\n\\u{202e}é追");
    }

    #[test]
    fn a_byte_order_mark_tells_the_encoding() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            read_text(file.path(), 1).unwrap()
        };
        for bytes in [&b"\xc2\xb5s"[..], b"\xef\xbb\xbf\xc2\xb5s", b"\xff\xfe\xb5\0s\0", b"\xfe\xff\0\xb5\0s"]
        {
            assert_eq!(read(bytes), "µs");
        }
        assert_eq!(read(b"\xff\xfe1\x002"), "1\u{fffd}");
    }

    #[test]
    fn a_path_stays_one_word_and_no_option() {
        assert_eq!(shell_word(Path::new("runs/a-1.0")), "runs/a-1.0");
        assert_eq!(shell_word(Path::new("-my run")), "'./-my run'");
        assert_eq!(shlex::split(&quoted("it's $HOME")).unwrap(), ["it's $HOME"]);
    }
}
