//! The terminal as `watch` uses it.

use std::io::{self, Write};

use crossterm::terminal::{self, ClearType};
use crossterm::{cursor, execute, queue};

/// The terminal's second screen, with keys read one by one. Dropping it puts the terminal back.
pub struct FullScreen;

impl FullScreen {
    pub fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let entered = Self;
        execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)?;
        Ok(entered)
    }

    /// Draws the lines from `first` on, or the last screenful. Gives the first that is shown.
    pub fn draw(&self, text: &str, first: usize) -> io::Result<usize> {
        let rows = usize::from(terminal::size()?.1).checked_sub(1).filter(|&rows| rows > 0).unwrap_or(23);
        let lines: Vec<_> = text.lines().collect();
        let first = first.min(lines.len().saturating_sub(rows));
        let mut frame = Vec::new();
        queue!(frame, cursor::MoveTo(0, 0))?;
        for row in first..first + rows {
            queue!(frame, terminal::Clear(ClearType::CurrentLine))?;
            write!(frame, "{}\r\n", lines.get(row).unwrap_or(&""))?;
        }
        queue!(frame, terminal::Clear(ClearType::CurrentLine))?;
        write!(frame, "q leaves{}", if lines.len() > rows { ", the arrow keys scroll" } else { "" })?;
        io::stdout().write_all(&frame).and_then(|()| io::stdout().flush())?;
        Ok(first)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        _ = execute!(io::stdout(), cursor::Show, terminal::LeaveAlternateScreen);
        _ = terminal::disable_raw_mode();
    }
}
