//! Whole lives of a job in the simulator.

use weir_crds::UpgradeMode::{LastState, Savepoint, Stateless};
use weir_crds::{JobStatusState, LifecycleState, UpgradeMode};

use super::simulator::{BAD_SQL, UNREACHABLE, World, target};
use crate::build::Role;
use crate::build::pod::StartOptions;
use crate::desired::Desired;

/// Long enough for any upgrade that meets no deadline.
const A_WHILE: usize = 70;

fn run(sql: &str, folder: &str, mode: UpgradeMode) -> Desired {
    Desired::Run(target(sql, 2, folder, mode))
}

fn running() -> World {
    let mut world = World::new(1, run("v1", "s3://a", Savepoint));
    world.run_for(A_WHILE);
    assert_eq!(world.summary(), (1, LifecycleState::Stable, "Running"));
    world
}

impl World {
    /// The revision's number, the lifecycle state and the reason of `Ready`.
    fn summary(&self) -> (i64, LifecycleState, &str) {
        let number = self.status.revision.as_ref().map_or(0, |revision| revision.number);
        (number, self.status.lifecycle_state.unwrap(), &self.status.conditions[0].reason)
    }

    fn settle_on(&mut self, desired: Desired) -> (i64, LifecycleState, &str) {
        self.edit(desired);
        self.run_for(A_WHILE);
        self.summary()
    }

    fn start_options(&self) -> &StartOptions {
        &self.pods.iter().rfind(|pod| pod.view.role == Role::JobManager).unwrap().order.start
    }

    fn savepoint(&self) -> Option<&str> {
        self.status.job_status.as_ref().unwrap().upgrade_savepoint_path.as_deref()
    }

    fn suffer(&mut self) {
        let random = &mut self.random;
        let mode = random.choice([Savepoint, Savepoint, Savepoint, LastState, LastState, Stateless]).unwrap();
        let sql = random.choice(["v1", "v2", "v3", BAD_SQL]).unwrap();
        let folder = random.choice(["s3://a", "s3://a", "s3://b", "s3://c", UNREACHABLE]).unwrap();
        let (fault, task_managers) = (random.u32(..150), random.usize(1..4));
        match (fault, random.choice(0..self.pods.len())) {
            (0..4, _) => self.edit(Desired::Run(target(sql, task_managers, folder, mode))),
            (4, _) => self.edit(Desired::Suspended(mode)),
            (5, _) => self.edit(Desired::Invalid("invalid".into())),
            (6..8, Some(pod)) => self.kill_process(pod),
            (8..10, Some(pod)) => self.delete_pod(pod),
            (10, Some(pod)) => self.pods[pod].view.dead = true,
            // The operator is down.
            (11..15, _) => (0..15).for_each(|_| self.tick()),
            (15, _) => self.cut_off = true,
            (16..18, _) => self.cut_off = false,
            _ => {}
        }
    }
}

#[test]
fn no_run_of_edits_faults_and_crashes_after_every_action_loses_state_or_needs_a_person() {
    for seed in 0..200 {
        let mut world = World::new(seed, run("v1", "s3://a", Savepoint));
        for _ in 0..600 {
            world.suffer();
            let actions = if seed % 2 == 0 { 1 } else { world.random.usize(1..5) };
            world.operate(actions);
            world.tick();
        }
        world.cut_off = false;
        world.settle_on(run("last", "s3://b", Savepoint));
        world.run_for(A_WHILE);
        let (_, lifecycle, reason) = world.summary();
        assert_eq!((lifecycle, reason), (LifecycleState::Stable, "Running"), "seed {seed}");
        assert_eq!((world.pods.len(), world.secrets.len()), (3, 1), "seed {seed}");
    }
}

#[test]
fn nothing_is_written_while_nothing_changes() {
    let specs = [
        run("v1", "s3://a", Savepoint),
        run(BAD_SQL, "s3://a", Savepoint),
        run("v1", UNREACHABLE, Savepoint),
        Desired::Suspended(Savepoint),
        Desired::Invalid("invalid".into()),
    ];
    for desired in specs {
        let mut world = running();
        world.settle_on(desired);
        for _ in 0..A_WHILE {
            world.tick();
            assert_eq!(world.operate(usize::MAX), 0);
        }
    }
}

#[test]
fn an_upgrade_goes_through_a_savepoint_and_then_insists_on_state() {
    let mut world = running();
    assert_eq!(world.settle_on(run("v2", "s3://a", Savepoint)), (2, LifecycleState::Stable, "Running"));
    let restored = world.status.restored_from.as_ref().unwrap().checkpoint_id;
    assert_eq!(world.savepoint(), Some(format!("savepoint-{restored}").as_str()));
    assert_eq!(*world.start_options(), StartOptions { require_state: true, ..StartOptions::default() });
    let story = ["Deploying", "Running", "SpecChanged", "SavepointTaken", "Deploying", "Restored", "Running"];
    assert_eq!(world.reasons, story);
}

#[test]
fn a_last_state_upgrade_removes_the_jobmanager_before_its_taskmanagers() {
    let mut world = running();
    world.edit(run("v2", "s3://a", LastState));
    world.run_for(1);
    world.operate(usize::MAX);
    let deleted: Vec<_> = world.pods.iter().filter(|pod| pod.view.deleted.is_some()).map(|pod| pod.view.role).collect();
    assert_eq!(deleted, [Role::JobManager]);
    world.run_for(A_WHILE);
    assert!(world.savepoint().is_none() && world.status.restored_from.is_some());
}

#[test]
fn a_stateless_upgrade_drops_the_state_once() {
    let mut world = running();
    world.settle_on(run("v2", "s3://a", Stateless));
    assert_eq!(world.status.restored_from, None);
    world.kill_process(0);
    world.run_for(A_WHILE);
    assert!(world.status.restored_from.is_some());
}

#[test]
fn a_savepoint_that_hangs_gives_way_to_the_newest_checkpoint() {
    let mut world = running();
    world.savepoints_hang = true;
    assert_eq!(world.settle_on(run("v2", "s3://a", Savepoint)), (1, LifecycleState::Upgrading, "Stopping"));
    world.run_for(300);
    assert_eq!(world.summary(), (2, LifecycleState::Stable, "Running"));
    assert!(world.reasons.contains(&"NoSavepoint"));
}

#[test]
fn an_invalid_spec_leaves_the_job_running_and_its_lost_pods_are_still_replaced() {
    let mut world = running();
    assert_eq!(world.settle_on(Desired::Invalid("no such key".into())), (1, LifecycleState::Stable, "InvalidSpec"));
    assert_eq!(world.status.error.as_deref(), Some("no such key"));
    world.pods.clear();
    let before = world.committed;
    world.run_for(A_WHILE);
    assert!(world.committed > before);
}

#[test]
fn a_spec_that_turns_invalid_in_mid_upgrade_brings_the_old_revision_back() {
    let mut world = running();
    let hash = world.status.revision.clone().unwrap().hash;
    world.edit(run("v2", "s3://a", Savepoint));
    world.run_for(2);
    assert_eq!(world.settle_on(Desired::Invalid("invalid".into())), (2, LifecycleState::Stable, "InvalidSpec"));
    assert_eq!(world.status.revision.unwrap().hash, hash);
}

#[test]
fn state_follows_the_folder_even_by_way_of_one_that_never_worked() {
    let mut world = running();
    assert_eq!(world.settle_on(run("v1", UNREACHABLE, Savepoint)), (2, LifecycleState::Deployed, "JobException"));
    assert_eq!(world.settle_on(run("v1", "s3://b", Savepoint)), (3, LifecycleState::Stable, "Running"));
    assert_eq!(world.start_options().from.as_deref(), Some("s3://a"));
}

#[test]
fn a_job_whose_log_has_vanished_fails_instead_of_starting_empty() {
    let mut world = running();
    world.logs.clear();
    world.pods.clear();
    world.run_for(A_WHILE);
    assert_eq!(world.summary(), (1, LifecycleState::Failed, "JobException"));
}

#[test]
fn a_pod_on_a_lost_node_is_replaced_at_once_and_delays_an_upgrade_only_until_the_deadline() {
    let mut world = running();
    world.pods[0].stuck = true;
    world.delete_pod(0);
    world.operate(usize::MAX);
    assert_eq!(world.pods.last().unwrap().view.name, "job-jobmanager-1-2");
    world.settle_on(run("v2", "s3://a", Savepoint));
    world.run_for(A_WHILE);
    assert_eq!(world.summary(), (2, LifecycleState::Stable, "Running"));
}

#[test]
fn state_does_not_move_while_a_jobmanager_may_still_write_to_the_old_folder() {
    let mut world = running();
    world.pods[0].stuck = true;
    world.settle_on(run("v1", "s3://b", LastState));
    world.run_for(A_WHILE);
    assert!(world.status.error.as_ref().unwrap().contains("job-jobmanager-1-1"));
    world.pods[0].stuck = false;
    world.run_for(A_WHILE);
    assert_eq!(world.summary(), (2, LifecycleState::Stable, "Running"));
}

#[test]
fn a_suspended_job_has_no_pods_and_resumes_with_its_state() {
    let mut world = running();
    assert_eq!(world.settle_on(Desired::Suspended(Savepoint)), (1, LifecycleState::Suspended, "Suspended"));
    assert!(world.pods.is_empty() && world.secrets.is_empty() && world.savepoint().is_some());
    assert_eq!(world.settle_on(run("v1", "s3://a", Savepoint)), (2, LifecycleState::Stable, "Running"));
    assert!(world.status.restored_from.is_some());
}

#[test]
fn a_new_nonce_restarts_the_job_but_removing_it_or_changing_the_mode_does_not() {
    let mut world = running();
    let mut nudged = target("v1", 2, "s3://a", Savepoint);
    nudged.restart_nonce = Some(7);
    assert_eq!(world.settle_on(Desired::Run(nudged)).0, 2);
    assert_eq!(world.settle_on(run("v1", "s3://a", Stateless)).0, 2);
}

#[test]
fn the_initial_savepoint_outlives_a_failed_first_try_and_can_be_corrected_until_a_checkpoint() {
    let from = |sql, path: &str| {
        let mut target = target(sql, 1, "s3://a", Stateless);
        target.restore.initial_savepoint_path = Some(path.into());
        Desired::Run(target)
    };
    let mut world = World::new(1, from(BAD_SQL, "s3://typo"));
    world.run_for(A_WHILE);
    assert_eq!(world.settle_on(from(BAD_SQL, "s3://right")), (2, LifecycleState::Failed, "JobException"));
    world.settle_on(from("v1", "s3://right"));
    let expected = StartOptions { initial_savepoint: Some("s3://right".into()), ..StartOptions::default() };
    assert_eq!(*world.start_options(), expected);
    assert_eq!(world.settle_on(from("v1", "s3://another")).0, 3);
}

#[test]
fn a_finished_job_is_not_run_again_when_its_pods_are_lost() {
    let mut world = running();
    world.status.job_status.as_mut().unwrap().state = JobStatusState::Finished;
    world.pods.clear();
    world.run_for(A_WHILE);
    assert!(world.pods.is_empty());
    assert_eq!(world.summary(), (1, LifecycleState::Stable, "Finished"));
}

#[test]
fn a_deleted_secret_or_an_earlier_jobs_pods_are_replaced() {
    let faults: [fn(&mut World); 2] =
        [|world| world.secrets.clear(), |world| world.pods.iter_mut().for_each(|pod| pod.view.owned = false)];
    for fault in faults {
        let mut world = running();
        fault(&mut world);
        world.run_for(A_WHILE);
        assert_eq!(world.summary(), (1, LifecycleState::Stable, "Running"));
        assert!(world.pods.len() == 3 && world.status.restored_from.is_some());
    }
}
