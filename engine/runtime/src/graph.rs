//! A job as a planner hands it over: nodes, in an order in which inputs come first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weir_core::config::Settings;

use crate::source::SourceNode;
use crate::{OperatorFactory, Sink};

/// A position in [`JobGraph::nodes`].
pub type NodeId = usize;

pub struct JobGraph {
    /// Stays the same while the job means the same. A resumed script skips the jobs that finished.
    pub identity: String,
    pub settings: Settings,
    pub nodes: Vec<Node>,
    /// Of the keyed states that expire, by name.
    pub times_to_live: BTreeMap<String, Duration>,
}

pub struct Node {
    /// For people, as in `GroupAggregate(customer)`. Holds no secret.
    pub name: String,
    pub kind: NodeKind,
    pub parallelism: usize,
    pub inputs: Vec<Edge>,
    /// Every state that the node stores. A source has exactly one, for its splits.
    pub states: Vec<StateDescriptor>,
}

pub enum NodeKind {
    Source(SourceNode),
    Operator(Arc<dyn OperatorFactory>),
    Sink(Arc<dyn Sink>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: NodeId,
    pub partitioning: Partitioning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partitioning {
    /// Each subtask feeds the one of the same number, wrapping round if there are fewer.
    Forward,
    /// By the key group of these columns, encoded by [`crate::rows`]. An operator's keyed state
    /// must use the same columns, in the same order, as its key.
    ByKey(Vec<usize>),
}

/// Both texts are stored in snapshots, and so hold no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateDescriptor {
    /// Says what the state means, and is unique in the job.
    pub name: String,
    /// Says how it is laid out. A snapshot with another schema is not restored.
    pub schema: String,
    /// Whether the job's rows would be wrong if this state started empty while the rest was restored.
    pub needs_history: bool,
}

impl JobGraph {
    /// Slots are shared, so a job needs as many as its widest node has subtasks.
    pub fn slots(&self) -> usize {
        self.nodes.iter().map(|node| node.parallelism).max().unwrap_or(1)
    }

    pub fn sources(&self) -> impl Iterator<Item = (NodeId, &SourceNode)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| match &node.kind {
            NodeKind::Source(source) => Some((id, source)),
            _ => None,
        })
    }

    pub fn sinks(&self) -> impl Iterator<Item = &Arc<dyn Sink>> {
        self.nodes.iter().filter_map(|node| match &node.kind {
            NodeKind::Sink(sink) => Some(sink),
            _ => None,
        })
    }

    pub fn states(&self) -> impl Iterator<Item = &StateDescriptor> {
        self.nodes.iter().flat_map(|node| &node.states)
    }

    /// Whether the job ends by itself.
    pub fn is_bounded(&self) -> bool {
        self.sources().all(|(_, node)| node.source.is_bounded())
    }

    /// Whether a node runs in its input's task, as a plain call.
    pub(crate) fn is_chained(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        let [edge] = &node.inputs[..] else { return false };
        self.nodes[edge.from].parallelism == node.parallelism
            && (node.parallelism == 1 || edge.partitioning == Partitioning::Forward)
    }

    /// Each node that reads `id`, with the position of that input.
    pub(crate) fn readers(&self, id: NodeId) -> impl Iterator<Item = (NodeId, usize)> {
        self.nodes.iter().enumerate().skip(id + 1).flat_map(move |(reader, node)| {
            node.inputs
                .iter()
                .enumerate()
                .filter(move |(_, edge)| edge.from == id)
                .map(move |(input, _)| (reader, input))
        })
    }
}
