//! The few REST calls that the operator makes to a JobManager.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Result, StatusCode};
use serde::de::DeserializeOwned;
use weir_core::id::JobId;
use weir_core::rest::{CheckpointStatistics, JobExceptions, JobsOverview, SavepointStatus, StopRequest};

use crate::build::REST_PORT;
use crate::observe::JobView;

/// A client that goes straight to a pod, and that a pod cannot send elsewhere.
pub fn client() -> Result<Client> {
    Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(5)).build()
}

pub struct JobManager<'a> {
    pub client: &'a Client,
    pub ip: IpAddr,
    pub token: String,
}

impl JobManager<'_> {
    /// The job, with the progress of the stop request `trigger` if the JobManager knows it.
    pub async fn job(&self, trigger: Option<&str>) -> Result<Option<JobView>> {
        let Some(job) = self.get::<JobsOverview>("/jobs/overview").await?.jobs.pop() else { return Ok(None) };
        let path = format!("/jobs/{}", job.jid);
        let stop = match trigger {
            Some(trigger) => match self.get::<SavepointStatus>(&format!("{path}/savepoints/{trigger}")).await {
                Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => None,
                progress => Some(progress?.operation),
            },
            None => None,
        };
        let checkpoints: CheckpointStatistics = self.get(&format!("{path}/checkpoints")).await?;
        let exceptions: JobExceptions = self.get(&format!("{path}/exceptions")).await?;
        let recovered_at = checkpoints.latest.completed.as_ref().map(|checkpoint| checkpoint.trigger_timestamp);
        let newest = exceptions.exception_history.entries.into_iter().next();
        Ok(Some(JobView {
            id: job.jid,
            state: job.state,
            failure: newest.filter(|entry| Some(entry.timestamp) >= recovered_at).map(|entry| entry.stacktrace),
            checkpointed: checkpoints.counts.completed > 0,
            restored: checkpoints.latest.restored,
            stop,
        }))
    }

    /// Asks for a stop at a savepoint. It never drains, which would fire open windows.
    pub async fn stop(&self, job: &JobId, trigger: &str) -> Result<()> {
        let body = StopRequest { target_directory: None, drain: false, trigger_id: Some(trigger.to_owned()) };
        self.request(Method::POST, &format!("/jobs/{job}/stop")).json(&body).send().await?.error_for_status().map(drop)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.request(Method::GET, path).send().await?.error_for_status()?.json().await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let address = SocketAddr::new(self.ip, REST_PORT as u16);
        self.client.request(method, format!("http://{address}{path}")).bearer_auth(&self.token)
    }
}
