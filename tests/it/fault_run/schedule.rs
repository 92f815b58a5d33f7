//! What goes wrong and when, from a seed alone.

use std::time::Duration;

use chrono::TimeDelta;
use fastrand::Rng;

/// Every run starts with these, so that the shortest has them too.
pub const OPENING: [Upset; 6] = [
    Upset { blow: Blow::Kill, moment: Moment::MidSend },
    Upset { blow: Blow::Cut(Duration::from_millis(900)), moment: Moment::MidSend },
    Upset { blow: Blow::Cut(Duration::from_millis(300)), moment: Moment::After(Duration::from_millis(60)) },
    Upset {
        blow: Blow::Failover { lost: Duration::from_millis(600) },
        moment: Moment::After(Duration::ZERO),
    },
    Upset { blow: Blow::Freeze(Duration::from_secs(8)), moment: Moment::MidSend },
    Upset { blow: Blow::Skew(TimeDelta::days(1)), moment: Moment::After(Duration::ZERO) },
];

/// Trials that run at once, each on its own account. An upset is aimed at the first, and hits the rest by chance.
pub struct Wave {
    pub trials: Vec<Trial>,
    pub upset: Option<Upset>,
}

pub struct Trial {
    /// One for each leg.
    pub quantities: Vec<u32>,
    pub replica: usize,
    pub answer: Answer,
    pub mishap: Mishap,
    /// The leg that suffers the mishap, from 1.
    pub at_leg: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Approve,
    ApproveOnBoth,
    Decline,
    WalkAway,
}

/// What the broker does with one write.
#[derive(Clone, Copy)]
pub enum Mishap {
    None,
    LostReply,
    FailsBeforeActing(u16),
    FailsAfterActing(u16),
    Refuses,
    Slow(Duration),
    /// Slow enough that its sender is killed before the reply.
    OutlivesSender,
}

#[derive(Clone, Copy)]
pub struct Upset {
    pub blow: Blow,
    pub moment: Moment,
}

#[derive(Clone, Copy)]
pub enum Blow {
    Kill,
    Cut(Duration),
    Freeze(Duration),
    /// One replica's system clock steps by this much.
    Skew(TimeDelta),
    /// The standby has missed this much when it is promoted.
    Failover {
        lost: Duration,
    },
}

#[derive(Clone, Copy)]
pub enum Moment {
    /// The broker has the first trial's write, and has not answered.
    MidSend,
    After(Duration),
}

impl Blow {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kill => "kills",
            Self::Cut(_) => "database cuts",
            Self::Freeze(_) => "freezes",
            Self::Skew(_) => "clock steps",
            Self::Failover { .. } => "failovers",
        }
    }
}

impl Answer {
    pub fn approves(self) -> bool {
        matches!(self, Self::Approve | Self::ApproveOnBoth)
    }
}

impl Mishap {
    /// No later leg may be sent.
    pub fn ends_the_request(self) -> bool {
        !matches!(self, Self::None | Self::Slow(_))
    }
}

/// How many trials a wave has. A long run has more, since most of a wave's time is spent waiting.
pub fn width(approvals: u64) -> usize {
    (approvals as usize / 300).clamp(12, 32)
}

pub fn waves(seed: u64, width: usize) -> impl Iterator<Item = Wave> {
    let mut random = Rng::with_seed(seed);
    (0..).map(move |number| {
        let upset = OPENING.get(number).copied().or_else(|| upset(&mut random));
        let mut trials: Vec<_> = (0..width).map(|_| trial(&mut random, number)).collect();
        if let Some(Upset { blow, moment: Moment::MidSend }) = upset {
            let mishap = match blow {
                Blow::Kill => Mishap::OutlivesSender,
                _ => Mishap::Slow(Duration::from_millis(400)),
            };
            let (quantities, at_leg) = (quantities(number, 3), random.usize(1..=2));
            trials[0] =
                Trial { quantities, replica: random.usize(..2), answer: Answer::Approve, mishap, at_leg };
        }
        Wave { trials, upset }
    })
}

fn upset(random: &mut Rng) -> Option<Upset> {
    let moment = if random.bool() { Moment::MidSend } else { Moment::After(millis(random, 400)) };
    let blow = match random.u8(..16) {
        0 | 1 => Blow::Kill,
        2 | 3 => Blow::Cut(millis(random, 2500)),
        4 => Blow::Freeze(millis(random, 10_000)),
        5 => Blow::Skew(TimeDelta::seconds([-86_400, -10, 10, 86_400][random.usize(..4)])),
        6 => Blow::Failover { lost: millis(random, 1500) },
        _ => return None,
    };
    Some(Upset { blow, moment })
}

fn trial(random: &mut Rng, wave: usize) -> Trial {
    let legs = if random.u8(..4) == 0 { random.usize(2..=3) } else { 1 };
    let status = [500, 502, 503, 504][random.usize(..4)];
    let mishap = match random.u8(..16) {
        0 | 1 => Mishap::LostReply,
        2 => Mishap::FailsBeforeActing(status),
        3 | 4 => Mishap::FailsAfterActing(status),
        5 => Mishap::Refuses,
        6 | 7 => Mishap::Slow(millis(random, 600)),
        _ => Mishap::None,
    };
    let answer = match random.u8(..20) {
        0 => Answer::Decline,
        1 => Answer::WalkAway,
        2..6 => Answer::ApproveOnBoth,
        _ => Answer::Approve,
    };
    Trial {
        quantities: quantities(wave, legs),
        replica: random.usize(..2),
        answer,
        mishap,
        at_leg: random.usize(1..=legs),
    }
}

/// Terms that are still pending would give the old request again, so each wave has its own.
fn quantities(wave: usize, legs: usize) -> Vec<u32> {
    (0..legs).map(|leg| (wave + leg + 1) as u32).collect()
}

fn millis(random: &mut Rng, most: u64) -> Duration {
    Duration::from_millis(random.u64(..most))
}
