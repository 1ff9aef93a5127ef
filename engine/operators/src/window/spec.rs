//! Which windows a time belongs to, and when each closes.
//!
//! Window bounds are *local* times: what a clock in the window's zone shows. Watermarks and the
//! values of a time column are *instants*. With no zone the two are the same.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, TimestampMillisecondArray};
use arrow::buffer::ScalarBuffer;
use weir_core::time::{self, Millis, TimeZone};
use weir_runtime::{Batch, JobError, Result};
use weir_types::{Column, TypeKind};

const DAY: Millis = 86_400_000;

/// Every length is positive, and a `CUMULATE`'s size is a multiple of its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum WindowKind {
    Tumble { size: Millis },
    Hop { slide: Millis, size: Millis },
    Cumulate { step: Millis, size: Millis },
    Session { gap: Millis },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub kind: WindowKind,
    pub offset: Millis,
    /// `table.local-time-zone` if the time is a `TIMESTAMP_LTZ`, as processing time is.
    pub zone: Option<TimeZone>,
}

/// Where a row's time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowTime {
    /// The position of the event-time column.
    Event(usize),
    /// The wall clock, as the row arrives.
    Processing,
    /// The positions of `window_start` and `window_end` in rows that have their event-time window
    /// already, such as a window aggregate's. The start of a session must also be a key.
    Assigned { start: usize, end: usize },
}

impl Window {
    pub fn is_session(&self) -> bool {
        matches!(self.kind, WindowKind::Session { .. })
    }

    /// `window_start`, `window_end` and `window_time`.
    pub fn columns(&self) -> [Column; 3] {
        let time = if self.zone.is_some() { TypeKind::TimestampLtz(3) } else { TypeKind::Timestamp(3) };
        let bound = |name| Column::new(name, TypeKind::Timestamp(3).not_null());
        [bound("window_start"), bound("window_end"), Column::new("window_time", time.not_null())]
    }

    /// The values of [`Self::columns`].
    pub fn arrays(&self, starts: Vec<Millis>, ends: Vec<Millis>) -> [ArrayRef; 3] {
        let mut last = (Millis::MIN, 0);
        let times = ends.iter().map(|end| {
            if last.0 != *end {
                last = (*end, self.zone.map_or(end - 1, |zone| zone.to_instant(end - 1)));
            }
            last.1
        });
        let times = TimestampMillisecondArray::from_iter_values(times).with_timezone_opt(self.zone.map(|_| "+00:00"));
        let bounds = |values: Vec<Millis>| Arc::new(TimestampMillisecondArray::from(values));
        [bounds(starts), bounds(ends), Arc::new(times)]
    }

    /// The local time of each row. For rows with a window already, it is the window's last millisecond.
    pub fn local_times(&self, time: WindowTime, batch: &Batch) -> Result<ScalarBuffer<Millis>> {
        Ok(match (time, self.zone.filter(|zone| *zone != TimeZone::UTC)) {
            (WindowTime::Processing, _) => vec![self.to_local(time::now()); batch.len()].into(),
            (WindowTime::Assigned { end, .. }, _) => millis(batch, end)?.iter().map(|end| end - 1).collect(),
            (WindowTime::Event(column), None) => millis(batch, column)?,
            (WindowTime::Event(column), Some(zone)) => {
                // Zones change their offset on whole seconds, and neighbouring rows mostly share one.
                let (mut second, mut ahead) = (Millis::MIN, 0);
                let to_local = |instant: &Millis| {
                    if second != instant.div_euclid(1000) {
                        (second, ahead) = (instant.div_euclid(1000), zone.to_local(*instant) - instant);
                    }
                    instant + ahead
                };
                millis(batch, column)?.iter().map(to_local).collect()
            }
        })
    }

    pub fn to_local(&self, instant: Millis) -> Millis {
        self.zone.map_or(instant, |zone| zone.to_local(instant))
    }

    /// The watermark that closes the window ending at `end`: the last instant at which the clock
    /// shows an earlier time. So an hour that occurs twice is one window.
    pub fn closes_at(&self, end: Millis) -> Millis {
        let last = end - 1;
        let Some(zone) = self.zone else { return last };
        let by_offset_near = |instant: Millis| last - (zone.to_local(instant) - instant);
        let (by_old, by_new) = (by_offset_near(last - DAY), by_offset_near(last + DAY));
        if let Some(instant) = [by_new, by_old].into_iter().find(|instant| zone.to_local(*instant) == last) {
            return instant;
        }
        // The clock skips this time, somewhere between the two.
        let (mut before, mut after) = (by_new, by_old);
        while before + 1 < after {
            let middle = before.midpoint(after);
            *(if zone.to_local(middle) < last { &mut before } else { &mut after }) = middle;
        }
        before
    }

    /// The start of the period of `length` that holds `local`.
    #[inline]
    pub(super) fn floor(&self, local: Millis, length: Millis) -> Millis {
        local - (local - self.offset).rem_euclid(length)
    }

    /// The windows to slice by. Rows that have their window already come in slices of one millisecond, its last.
    pub(crate) fn layout(self, time: WindowTime) -> Self {
        let is_assigned = matches!(time, WindowTime::Assigned { .. });
        Self { kind: if is_assigned { WindowKind::Tumble { size: 1 } } else { self.kind }, ..self }
    }

    /// The longest stretch of time that no window's edge falls into.
    pub(super) fn slice_length(&self) -> Millis {
        fn greatest_common_divisor(left: Millis, right: Millis) -> Millis {
            if right == 0 { left } else { greatest_common_divisor(right, left % right) }
        }
        match self.kind {
            WindowKind::Hop { slide, size } => greatest_common_divisor(slide, size),
            WindowKind::Tumble { size: length } | WindowKind::Cumulate { step: length, .. } => length,
            WindowKind::Session { .. } => 1,
        }
    }

    /// The start of each local time's slice, unless all are in one.
    pub(crate) fn slices_of(&self, times: &[Millis]) -> Option<Vec<Millis>> {
        let length = self.slice_length();
        let mut slice = self.floor(times[0], length);
        if times.iter().all(|time| (slice..slice + length).contains(time)) {
            return None;
        }
        let slice_of = |time: &Millis| {
            if !(slice..slice + length).contains(time) {
                slice = self.floor(*time, length);
            }
            slice
        };
        Some(times.iter().map(slice_of).collect())
    }

    /// The start and end of each window that holds `local`, by rising end. For a session, it is
    /// the window of that row alone.
    pub fn windows_of(&self, local: Millis) -> impl Iterator<Item = (Millis, Millis)> + use<> {
        let (start, end, start_step, end_step, last_end) = match self.kind {
            WindowKind::Tumble { size } => {
                let start = self.floor(local, size);
                (start, start + size, size, size, start + size)
            }
            WindowKind::Hop { slide, size } => {
                let start = self.floor(local - size, slide) + slide;
                (start, start + size, slide, slide, local + size)
            }
            WindowKind::Cumulate { step, size } => {
                let start = self.floor(local, size);
                (start, self.floor(local, step) + step, 0, step, start + size)
            }
            WindowKind::Session { gap } => (local, local + gap, gap, gap, local + gap),
        };
        (0..).map(move |n| (start + n * start_step, end + n * end_step)).take_while(move |(_, end)| *end <= last_end)
    }
}

/// The values of a time column, which must not be NULL.
pub fn millis(batch: &Batch, column: usize) -> Result<ScalarBuffer<Millis>> {
    let values = batch.rows.column(column);
    let name = batch.rows.schema_ref().field(column).name();
    match values.as_any().downcast_ref::<TimestampMillisecondArray>() {
        Some(_) if values.null_count() > 0 => Err(JobError::input(format!(
            "the event time `{name}` is NULL in a row; give it a value with COALESCE, or filter such rows out"
        ))),
        Some(times) => Ok(times.values().clone()),
        None => Err(JobError::internal(format!("the time `{name}` is held as {}", values.data_type()))),
    }
}

/// Says all that the window means, for the name of a state.
impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            WindowKind::Tumble { size } => write!(f, "TUMBLE({size} ms"),
            WindowKind::Hop { slide, size } => write!(f, "HOP({slide} ms, {size} ms"),
            WindowKind::Cumulate { step, size } => write!(f, "CUMULATE({step} ms, {size} ms"),
            WindowKind::Session { gap } => write!(f, "SESSION({gap} ms"),
        }?;
        if self.offset != 0 {
            write!(f, ", offset {} ms", self.offset)?;
        }
        self.zone.map_or(Ok(()), |zone| write!(f, ", in {zone}"))?;
        f.write_str(")")
    }
}
