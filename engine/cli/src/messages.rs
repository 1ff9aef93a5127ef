//! What the command says on standard error.

use std::io::{self, IsTerminal, Write};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use weir_core::terminal;

pub fn say(message: impl std::fmt::Display) {
    // With standard error closed, there is no one to tell.
    let _ = terminal::write_error(format!("{message}\n").as_bytes());
}

/// Log lines as remarks to a person: no time, no module.
pub fn log_as_remarks() {
    tracing_subscriber::registry().with(layer().event_format(Remark).with_writer(|| Errors)).with(filter()).init();
}

/// Log lines as a server writes them.
pub fn log_as_server() {
    let lines = layer().with_target(false).with_ansi(io::stderr().is_terminal()).with_writer(|| Errors);
    tracing_subscriber::registry().with(lines).with(filter()).init();
}

/// `WEIR_LOG=debug` shows more. Libraries stay quiet, because their lines may hold credentials.
fn filter() -> Targets {
    let level = std::env::var("WEIR_LOG").ok().and_then(|level| level.parse().ok());
    Targets::new().with_target("weir", level.unwrap_or(Level::INFO))
}

struct Errors;

impl Write for Errors {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        terminal::write_error(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Remark;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Remark {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        line.write_str(if *event.metadata().level() <= Level::WARN { "warning: " } else { "note: " })?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
