//! Random scripts for `check/script.c`, and all their matchings by trying every order that MPI allows.

use std::collections::{BTreeMap, BTreeSet};

/// A source or tag. `None` is a wildcard.
type Wanted = Option<usize>;

#[derive(Clone, Copy)]
enum Step {
    Send { to: usize, tag: usize },
    Receive { from: Wanted, tag: Wanted, blocks: bool },
    Wait,
}

/// The sender of each wildcard, by its rank and step.
type Matching = BTreeMap<(usize, usize), usize>;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    next_step: usize,
    /// The steps of its receives that have no message yet, in order.
    posted: Vec<usize>,
    /// The sender and tag of each message that it has not received. Each sender's are in order.
    inbox: Vec<(usize, usize)>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct World {
    ranks: Vec<Rank>,
    matching: Matching,
}

fn fits(receive: Step, (sender, sent_tag): (usize, usize)) -> bool {
    let Step::Receive { from, tag, .. } = receive else { return false };
    from.is_none_or(|from| from == sender) && tag.is_none_or(|tag| tag == sent_tag)
}

impl World {
    /// Lets each rank go on until it needs a message. Sends are buffered.
    fn advance(&mut self, script: &[Vec<Step>]) {
        for (own, steps) in script.iter().enumerate() {
            while let Some(&step) = steps.get(self.ranks[own].next_step) {
                let Rank { next_step, posted, .. } = &mut self.ranks[own];
                let blocked =
                    posted.iter().any(|&at| matches!(steps[at], Step::Receive { blocks: true, .. }));
                if blocked || matches!(step, Step::Wait) && !posted.is_empty() {
                    break;
                }
                posted.extend(matches!(step, Step::Receive { .. }).then_some(*next_step));
                *next_step += 1;
                if let Step::Send { to, tag } = step {
                    self.ranks[to].inbox.push((own, tag));
                    self.ranks[to].inbox.sort_by_key(|message| message.0);
                }
            }
        }
    }

    /// The worlds after one more match. Neither messages nor receives overtake each other.
    fn successors(&self, script: &[Vec<Step>]) -> Vec<Self> {
        let mut worlds = Vec::new();
        for (own, Rank { posted, inbox, .. }) in self.ranks.iter().enumerate() {
            for (place, &message) in inbox.iter().enumerate() {
                let Some(&at) = posted.iter().find(|&&at| fits(script[own][at], message)) else { continue };
                let receive = script[own][at];
                if inbox[..place].iter().any(|&earlier| earlier.0 == message.0 && fits(receive, earlier)) {
                    continue;
                }
                let mut next = self.clone();
                next.ranks[own].inbox.remove(place);
                next.ranks[own].posted.retain(|&other| other != at);
                if let Step::Receive { from: None, .. } = receive {
                    next.matching.insert((own, at), message.0);
                }
                worlds.push(next);
            }
        }
        worlds
    }
}

/// Each matching with which a script can come to rest, and whether all its ranks have finished then.
fn endings(script: &[Vec<Step>]) -> BTreeMap<Matching, bool> {
    let start = World { ranks: vec![Rank::default(); script.len()], ..World::default() };
    let mut due = vec![start];
    let mut seen = BTreeSet::new();
    let mut endings = BTreeMap::new();
    while let Some(mut world) = due.pop() {
        world.advance(script);
        let successors = world.successors(script);
        if successors.is_empty() {
            endings.insert(world.matching.clone(), world.ranks.iter().all(|rank| rank.posted.is_empty()));
        }
        if seen.insert(world) {
            due.extend(successors);
        }
    }
    endings
}

fn spell(step: &Step) -> String {
    let digit = |wanted: Wanted| wanted.map_or("*".into(), |number| number.to_string());
    match *step {
        Step::Send { to, tag } => format!("s{to}{tag}"),
        Step::Receive { from, tag, blocks } => {
            format!("{}{}{}", if blocks { 'r' } else { 'i' }, digit(from), digit(tag))
        }
        Step::Wait => "w".into(),
    }
}

/// A script that has three to five matchings, and those.
pub fn random_script(seed: u64) -> (Vec<String>, BTreeMap<Matching, bool>) {
    let mut random = fastrand::Rng::with_seed(seed);
    loop {
        let mut script = vec![Vec::new(); 3];
        for _ in 0..random.usize(4..8) {
            let (from, tag) = (random.usize(..3), random.usize(..2));
            let to = (from + random.usize(1..3)) % 3;
            script[from].push(Step::Send { to, tag });
            let from = (random.u8(..4) == 0).then_some(from);
            let tag = random.bool().then_some(tag);
            script[to].push(Step::Receive { from, tag, blocks: random.u8(..3) > 0 });
        }
        for steps in &mut script {
            steps.push(Step::Wait);
        }
        let endings = endings(&script);
        if (3..=5).contains(&endings.len()) {
            return (
                script.iter().map(|steps| Vec::from_iter(steps.iter().map(spell)).join(" ")).collect(),
                endings,
            );
        }
    }
}
