//! The link between a JobManager and a TaskManager in different processes: one two-way stream.

use std::future::ready;
use std::pin::pin;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use tokio::net::TcpListener;
use tokio::sync::mpsc::unbounded_channel;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};
use weir_core::config::ProcessSettings;
use weir_runtime::{JobError, Result};

use super::generated::control_client::ControlClient;
use super::generated::control_server::{Control, ControlServer};
use super::{LARGEST_MESSAGE, Network, channel_to, join_host_and_port, server, signed};
use crate::protocol::{Link, ToJobManager, ToTaskManager};
use crate::taskmanager::TaskManager;
use crate::{Handle, Program, Token};

const RECONNECT_DELAY: Duration = Duration::from_millis(250);

fn until_broken<T: Send + 'static>(stream: Streaming<T>) -> BoxStream<'static, T> {
    stream.scan((), |(), message| ready(message.ok())).boxed()
}

#[async_trait::async_trait]
impl Control for Handle {
    type AttachStream = BoxStream<'static, Result<ToTaskManager, Status>>;

    async fn attach(&self, request: Request<Streaming<ToJobManager>>) -> Result<Response<Self::AttachStream>, Status> {
        if self.status().state.is_terminal() {
            return Err(Status::unavailable("the job has ended"));
        }
        let (outgoing, replies) = unbounded_channel();
        Handle::attach(self, Link { outgoing, incoming: until_broken(request.into_inner()) });
        Ok(Response::new(UnboundedReceiverStream::new(replies).map(Ok).boxed()))
    }
}

/// Lets TaskManagers join a JobManager, for ever.
pub async fn serve_taskmanagers(
    listener: TcpListener,
    handle: Handle,
    token: Token,
    process: &ProcessSettings,
) -> Result<()> {
    let service = InterceptedService::new(ControlServer::new(handle).max_decoding_message_size(LARGEST_MESSAGE), token);
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    server(process).serve_with_incoming(service, connections).await.map_err(JobError::environment)
}

/// Serves whichever JobManager is at the configured address, until `leave` completes and it lets go.
pub async fn run_taskmanager(
    program: Program,
    process: &ProcessSettings,
    token: Token,
    leave: impl Future<Output = ()>,
) -> Result<()> {
    let network = Network::listen(process, token.clone()).await?;
    let taskmanager = TaskManager { program, slots: process.slots, network: Some(network) };
    let address = join_host_and_port(&process.jobmanager_host, process.jobmanager_port);
    let mut leave = pin!(leave.fuse());
    let mut last_refusal = None;
    loop {
        let mut client = ControlClient::new(channel_to(&address, process)?).max_decoding_message_size(LARGEST_MESSAGE);
        let (outgoing, requests) = unbounded_channel();
        let attached = tokio::select! {
            attached = client.attach(signed(UnboundedReceiverStream::new(requests), &token)) => attached,
            () = &mut leave => return Ok(()),
        };
        match attached {
            Ok(response) => {
                tracing::info!("joined the JobManager at {address}");
                last_refusal = None;
                let link = Link { outgoing: outgoing.clone(), incoming: until_broken(response.into_inner()) };
                let mut serving = pin!(taskmanager.serve(link));
                tokio::select! {
                    biased;
                    () = &mut serving => tracing::info!("parted from the JobManager at {address}"),
                    () = &mut leave => {
                        let _ = outgoing.send(ToJobManager::Leaving);
                        serving.await;
                        return Ok(());
                    }
                }
            }
            Err(refusal) if last_refusal.replace(refusal.code()) != Some(refusal.code()) => {
                tracing::info!("waiting for the JobManager at {address}: {}", refusal.message());
            }
            Err(_) => {}
        }
        tokio::time::sleep(RECONNECT_DELAY).await;
    }
}
