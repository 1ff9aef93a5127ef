//! Decides whether a failed job restarts, and after how long.

use std::time::{Duration, Instant};

use weir_core::config::{RestartSettings, Settings};
use weir_runtime::{Fault, JobError};

pub(super) struct Restarts {
    strategy: RestartSettings,
    attended_restarts: Option<u32>,
    only_if_it_may_pass: bool,
    failures: u32,
    last_failure: Option<Instant>,
}

impl Restarts {
    pub fn new(settings: &Settings, attended_restarts: Option<u32>) -> Self {
        let limit = attended_restarts.filter(|_| !settings.restart_chosen);
        let strategy = RestartSettings { attempts: settings.restart.attempts.or(limit), ..settings.restart };
        Self { strategy, attended_restarts, only_if_it_may_pass: limit.is_some(), failures: 0, last_failure: None }
    }

    /// Takes on the strategy of the job that is about to run, if that is another.
    pub fn follow(&mut self, settings: &Settings) {
        let other = Self::new(settings, self.attended_restarts);
        if (&other.strategy, other.only_if_it_may_pass) != (&self.strategy, self.only_if_it_may_pass) {
            *self = other;
        }
    }

    pub fn delay_after(&mut self, error: &JobError, now: Instant) -> Option<Duration> {
        let may_pass = matches!(error.fault, Fault::Environment | Fault::Interrupted);
        if error.fault == Fault::Definition || (self.only_if_it_may_pass && !may_pass) {
            return None;
        }
        let RestartSettings { attempts, first_delay, longest_delay, multiplier, forget_after } = self.strategy;
        if self.last_failure.replace(now).zip(forget_after).is_some_and(|(last, calm)| now - last >= calm) {
            self.failures = 0;
        }
        let growth = multiplier.powf(f64::from(self.failures)).min(f64::MAX);
        self.failures = self.failures.saturating_add(1);
        let delay = Duration::from_secs_f64((first_delay.as_secs_f64() * growth).min(longest_delay.as_secs_f64()));
        attempts.is_none_or(|attempts| self.failures <= attempts).then_some(delay)
    }
}

#[cfg(test)]
mod tests {
    use weir_core::config::Config;

    use super::*;

    /// The delays, in milliseconds, after failures at these seconds.
    fn delays(yaml: &str, attended: Option<u32>, error: &JobError, seconds: &[u64]) -> Vec<Option<u128>> {
        let mut config = Config::default();
        config.set_from_yaml(yaml).unwrap();
        let (mut restarts, start) = (Restarts::new(&config.settings().unwrap(), attended), Instant::now());
        let delay = |second: &u64| restarts.delay_after(error, start + Duration::from_secs(*second));
        seconds.iter().map(delay).map(|delay| delay.map(|delay| (delay.as_micros() + 500) / 1000)).collect()
    }

    #[test]
    fn the_delay_grows_to_its_limit_and_starts_afresh_after_a_calm_hour() {
        let yaml = "restart-strategy.exponential-delay.max-backoff: 500 ms";
        let delays = delays(yaml, None, &JobError::input("bad row"), &[0, 1, 2, 3, 4, 4000]);
        assert_eq!(delays, [200, 300, 450, 500, 500, 200].map(Some));
    }

    #[test]
    fn a_local_job_fails_at_once_on_bad_data_unless_a_strategy_was_chosen() {
        let (bad_row, outage) = (JobError::input("bad row"), JobError::environment("no answer"));
        assert_eq!(delays("", Some(3), &bad_row, &[0]), [None]);
        assert_eq!(delays("", Some(3), &outage, &[0, 1, 2, 3]), [Some(200), Some(300), Some(450), None]);
        assert_eq!(delays("restart-strategy.type: fixed-delay", Some(3), &bad_row, &[0, 1]), [Some(1000), None]);
    }

    #[test]
    fn a_fault_of_the_definition_is_never_retried() {
        assert_eq!(delays("", None, &JobError::definition("state does not fit"), &[0]), [None]);
    }
}
