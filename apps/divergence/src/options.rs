//! Which distance to measure, and with what settings.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use sobolev_cpu::transport::{self, Cost, Settings, Stopping};

use crate::Error;

/// The distances by name. The first six are [`transport::Metric`]'s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the core defines the first six")]
pub enum Metric {
    #[default]
    Sinkhorn,
    SinkhornSharp,
    Entropic,
    TransportCost,
    Energy,
    Mmd,
    /// Wₚᵖ, exactly, for one column.
    Wasserstein,
    /// ∫(F − G)², exactly, for one column.
    Cramer,
    /// The Sobolev IPM on random features.
    Sobolev,
    /// The Fisher IPM on random features.
    Fisher,
}

impl Metric {
    /// Every metric.
    pub const ALL: [Self; 10] = [
        Self::Sinkhorn,
        Self::SinkhornSharp,
        Self::Entropic,
        Self::TransportCost,
        Self::Energy,
        Self::Mmd,
        Self::Wasserstein,
        Self::Cramer,
        Self::Sobolev,
        Self::Fisher,
    ];

    /// The kernels' metric, if it is one of theirs. Only MMD uses `sigma`.
    pub fn on_kernels(self, sigma: f64) -> Option<transport::Metric> {
        Some(match self {
            Self::Sinkhorn => transport::Metric::Sinkhorn,
            Self::SinkhornSharp => transport::Metric::SinkhornSharp,
            Self::Entropic => transport::Metric::Entropic,
            Self::TransportCost => transport::Metric::TransportCost,
            Self::Energy => transport::Metric::Energy,
            Self::Mmd => transport::Metric::Mmd { sigma },
            Self::Wasserstein | Self::Cramer | Self::Sobolev | Self::Fisher => return None,
        })
    }

    fn name(self) -> &'static str {
        [
            "sinkhorn",
            "sinkhorn-sharp",
            "entropic",
            "transport-cost",
            "energy",
            "mmd",
            "wasserstein",
            "cramer",
            "sobolev",
            "fisher",
        ][self as usize]
    }

    pub(crate) fn default_power(self) -> f64 {
        if self == Self::Energy { 1.0 } else { 2.0 }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::ALL
            .into_iter()
            .find(|metric| metric.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| {
            Error::Mismatch(format!(
                "choose one of {}",
                Self::ALL.map(Self::name).join(", ")
            ))
        })
    }
}

/// What to measure. `None` is the default, and an option that the metric has no use for is an error.
#[derive(Clone, Copy, Debug, Default)]
pub struct DistanceOptions {
    /// The metric.
    pub metric: Metric,
    /// The power of the distance: 1 for energy and 2 otherwise.
    pub p: Option<f64>,
    /// Whether the cost is 1 − cos(x, y) instead.
    pub cosine: bool,
    /// ε: a twentieth of the typical cost.
    pub epsilon: Option<f64>,
    /// τ, for unbalanced transport.
    pub tau: Option<f64>,
    /// The residual to reach.
    pub tolerance: Option<f64>,
    /// The most iterations for one solve.
    pub max_iterations: Option<usize>,
    /// The Gaussian kernel's width: the median pooled distance.
    pub sigma: Option<f64>,
    /// The source of random features: 0.
    pub seed: Option<u64>,
}

impl DistanceOptions {
    /// The cost, once the options are known to suit the metric.
    pub fn cost(self) -> Result<Cost, Error> {
        use Metric::{
            Energy, Entropic, Fisher, Mmd, Sinkhorn, SinkhornSharp, Sobolev, TransportCost,
            Wasserstein,
        };
        let solved = matches!(
            self.metric,
            Sinkhorn | SinkhornSharp | Entropic | TransportCost
        );
        let options = [
            (
                "--p",
                self.p.is_some(),
                solved || matches!(self.metric, Energy | Wasserstein),
            ),
            ("--cosine", self.cosine, solved),
            ("--epsilon", self.epsilon.is_some(), solved),
            ("--tau", self.tau.is_some(), solved),
            ("--tolerance", self.tolerance.is_some(), solved),
            ("--max-iterations", self.max_iterations.is_some(), solved),
            (
                "--sigma",
                self.sigma.is_some(),
                matches!(self.metric, Mmd | Sobolev | Fisher),
            ),
            (
                "--seed",
                self.seed.is_some(),
                matches!(self.metric, Sobolev | Fisher),
            ),
        ];
        if let Some((name, ..)) = options.into_iter().find(|(_, given, used)| *given && !used) {
            return Err(Error::Mismatch(format!(
                "{name} has no meaning for the metric {}",
                self.metric
            )));
        } else if self
            .sigma
            .is_some_and(|sigma| !(sigma > 0.0 && sigma.is_finite()))
        {
            return Err(Error::Mismatch(
                "sigma must be a positive number".to_owned(),
            ));
        }
        let cost = match (self.cosine, self.p) {
            (true, Some(_)) => {
                return Err(Error::Mismatch("give --p or --cosine, not both".to_owned()));
            }
            (true, None) => Cost::Cosine,
            (false, p) => Cost::Power(p.unwrap_or(self.metric.default_power())),
        };
        Ok(cost.power().map(|_| cost).map_err(transport::Error::Cost)?)
    }

    /// The solver's settings.
    pub fn settings(self) -> Settings {
        let max_iterations = self.max_iterations.unwrap_or(Stopping::MAX_ITERATIONS);
        let stopping = Stopping::Converged {
            tolerance: self.tolerance,
            max_iterations,
        };
        Settings {
            epsilon: self.epsilon,
            tau: self.tau,
            stopping,
        }
    }
}
