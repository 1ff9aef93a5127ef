//! Carries out actions, one at a time. Each is safe to repeat.

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{DeleteParams, DynamicObject, PostParams};
use kube::runtime::events::{Event, EventType};
use weir_core::id::random_hex;

use crate::Error;
use crate::blueprint::Frozen;
use crate::build::{Owner, pod, secret, service};
use crate::controller::{Context, Namespaced};
use crate::decide::{Action, Notice};
use crate::jobmanager::JobManager;

/// The most that the API server accepts in an event's note.
const LONGEST_NOTE: usize = 1024;

pub struct Applier<'a> {
    pub context: &'a Context,
    pub owner: &'a Owner,
    /// The FlinkJob as it was read. Its `resourceVersion` makes a write fail if anything has changed since.
    pub object: DynamicObject,
    pub jobmanager: Option<JobManager<'a>>,
}

impl Applier<'_> {
    pub async fn apply(&mut self, action: Action) -> Result<(), Error> {
        let owner = self.owner;
        match action {
            Action::Record(status) => {
                self.object.data["status"] = serde_json::json!(status);
                let jobs = self.context.jobs(&owner.namespace);
                self.object = jobs.replace_status(&owner.name, &PostParams::default(), &self.object).await?;
            }
            Action::Announce(notice) => self.announce(notice).await,
            Action::CreateSecret { hash, mut blueprint } => {
                blueprint.pods.image.get_or_insert_with(|| self.context.engine_image.clone());
                self.create(&secret::build(owner, &hash, &Frozen { blueprint: *blueprint, token: random_hex() }))
                    .await?;
            }
            Action::DeleteSecret { hash } => self.delete::<Secret>(&secret::name(owner, &hash)).await?,
            Action::CreateService => self.create(&service::build(owner)).await?,
            Action::CreatePod(order, shape) => self.create(&pod::build(owner, &order, &shape)).await?,
            Action::DeletePod { name } => self.delete::<Pod>(&name).await?,
            Action::Stop { job, trigger_id } => {
                if let Some(jobmanager) = &self.jobmanager {
                    jobmanager.stop(&job, &trigger_id).await?;
                }
            }
        }
        Ok(())
    }

    async fn create<K: Namespaced>(&self, object: &K) -> Result<(), Error> {
        self.context.api(self.owner).create(&PostParams::default(), object).await?;
        Ok(())
    }

    async fn delete<K: Namespaced>(&self, name: &str) -> Result<(), Error> {
        self.context.api::<K>(self.owner).delete_opt(name, &DeleteParams::default()).await?;
        Ok(())
    }

    /// Best effort: a namespace that is being deleted refuses events, and that must hold nothing up.
    async fn announce(&self, Notice { warning, reason, mut note }: Notice) {
        note.truncate(note.floor_char_boundary(LONGEST_NOTE));
        tracing::info!(reason, note);
        let type_ = if warning { EventType::Warning } else { EventType::Normal };
        let event =
            Event { type_, reason: reason.into(), note: Some(note), action: "Reconcile".into(), secondary: None };
        // A shared recorder would fold events of one reason into a series that keeps only the first note.
        let recorder = kube::runtime::events::Recorder::new(self.context.client.clone(), "weir-operator".into());
        if let Err(error) = recorder.publish(&event, &self.owner.reference()).await {
            tracing::warn!("could not publish an event: {}", Error::from(error));
        }
    }
}
