//! Standard output and standard error, shared by all threads and by one line of progress.
//!
//! Text is written whole, and the progress line is erased ahead of it.

use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

const ERASE_LINE: &str = "\r\x1b[K";

static PROGRESS_IS_SHOWN: Mutex<bool> = Mutex::new(false);

fn erase_progress() -> MutexGuard<'static, bool> {
    let mut is_shown = PROGRESS_IS_SHOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::take(&mut *is_shown) {
        let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
    }
    is_shown
}

pub fn write_output(lines: &[u8]) -> io::Result<()> {
    static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
    // A pipe whose reader has stalled must not silence standard error.
    let _turn = IS_TERMINAL.then_some(erase_progress());
    let mut output = io::stdout().lock();
    output.write_all(lines).and_then(|()| output.flush())
}

pub fn write_error(lines: &[u8]) -> io::Result<()> {
    let _turn = erase_progress();
    io::stderr().write_all(lines)
}

/// Shows one line on standard error, which must be a terminal, until anything else is written.
/// Does nothing while another thread writes, since that may wait for a slow reader.
pub fn show_progress(line: &str) {
    if let Ok(mut is_shown) = PROGRESS_IS_SHOWN.try_lock() {
        *is_shown = io::stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes()).is_ok();
    }
}
