//! Combines the watermarks of a task's inputs. The result never moves back, and idle inputs do not hold it up.

use weir_core::time::{FINAL_WATERMARK, Millis, NO_WATERMARK};

pub(super) struct Combiner {
    inputs: Vec<Input>,
    combined: Millis,
}

#[derive(Clone, Copy)]
struct Input {
    watermark: Millis,
    idle: bool,
}

impl Combiner {
    pub fn new(inputs: usize) -> Self {
        Self { inputs: vec![Input { watermark: NO_WATERMARK, idle: false }; inputs], combined: NO_WATERMARK }
    }

    /// Returns the combined watermark if it has risen.
    pub fn advance(&mut self, input: usize, watermark: Millis) -> Option<Millis> {
        self.inputs[input].watermark = watermark;
        self.combine()
    }

    /// Returns the combined watermark if it has risen.
    pub fn set_idle(&mut self, input: usize, idle: bool) -> Option<Millis> {
        self.inputs[input].idle = idle;
        self.combine()
    }

    /// Whether some inputs are still open, and all of those are idle.
    pub fn is_idle(&self) -> bool {
        self.open().next().is_some() && self.open().all(|input| input.idle)
    }

    fn open(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| input.watermark != FINAL_WATERMARK)
    }

    /// With all open inputs idle, the highest of them counts, so the order in which they fell
    /// idle does not matter. An input that has ended never ends time for one that is only idle.
    fn combine(&mut self) -> Option<Millis> {
        let lowest_active = self.open().filter(|input| !input.idle).map(|input| input.watermark).min();
        let current =
            lowest_active.or_else(|| self.open().map(|input| input.watermark).max()).unwrap_or(FINAL_WATERMARK);
        (current > self.combined).then(|| {
            self.combined = current;
            current
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_that_wakes_up_behind_does_not_rewind_the_watermark() {
        let mut combiner = Combiner::new(2);
        assert_eq!(combiner.advance(0, 10), None);
        assert_eq!(combiner.set_idle(1, true), Some(10));
        assert_eq!(combiner.set_idle(1, false), None);
        assert_eq!(combiner.advance(1, 5), None);
        assert_eq!(combiner.advance(0, 30), None);
        assert_eq!(combiner.advance(1, 20), Some(20));
    }

    #[test]
    fn an_ended_input_beside_an_idle_one_does_not_end_time() {
        let mut combiner = Combiner::new(2);
        combiner.advance(0, 10);
        combiner.advance(1, FINAL_WATERMARK);
        assert_eq!(combiner.set_idle(0, true), None);
        assert!(combiner.is_idle());
        assert_eq!(combiner.advance(0, FINAL_WATERMARK), Some(FINAL_WATERMARK));
        assert!(!combiner.is_idle());
    }
}
