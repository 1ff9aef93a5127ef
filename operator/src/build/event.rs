//! The events that `kubectl describe flinkjob` lists.

use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;

use super::{LONGEST_LABEL, Owner, fit};

/// The most that the API server accepts.
const LONGEST_NOTE: usize = 1024;
const REPORTER: &str = "weir-operator";

pub struct Notice {
    pub warning: bool,
    pub reason: &'static str,
    pub note: String,
}

pub fn build(owner: &Owner, Notice { warning, reason, note }: &Notice) -> Event {
    Event {
        metadata: ObjectMeta { generate_name: Some(fit(&owner.name, "-", LONGEST_LABEL)), ..ObjectMeta::default() },
        regarding: Some(owner.reference()),
        type_: Some(if *warning { "Warning" } else { "Normal" }.into()),
        reason: Some((*reason).into()),
        note: Some(note[..note.floor_char_boundary(LONGEST_NOTE)].into()),
        action: Some("Reconcile".into()),
        event_time: Some(MicroTime(Timestamp::now())),
        reporting_controller: Some(REPORTER.into()),
        reporting_instance: Some(REPORTER.into()),
        ..Event::default()
    }
}
