"""Maximum causal entropy for finite Markov decision processes with stochastic dynamics.

Describe the dynamics with an `MDP`, and what an agent did with a `Demonstration`. Then:

- `fit_reward` learns a linear reward by inverse reinforcement learning (Ziebart 2010).
  `soft_backup`, `visits` and `feature_expectations` are its steps.
- `rank_specifications` infers which Boolean task the agent performs (Vazquez-Chanlatte and Seshia
  2020). `RandomBits` and `Diagram` are its steps. This needs `pip install ".[diagrams]"`.

Examples:
    >>> from procab.mdp import MDP, Demonstration, fit_reward
    >>> switch = MDP([[[1, 0], [0, 1]], [[0, 1], [1, 0]]])  # Action 0 stays, and 1 toggles.
    >>> runs = [Demonstration([0, 1, 1], [1, 0])] * 3 + [Demonstration([0, 0, 0], [0, 0])]
    >>> fit = fit_reward(switch, features=[[0], [1]], demonstrations=runs)
    >>> fit.weights.round(1)
    array([1.1])
"""

from procab._util import ArgumentError, FitError, MissingLibraryError, ProcabError
from procab.mdp.diagram import Diagram
from procab.mdp.fitting import RewardFit, feature_expectations, fit_reward
from procab.mdp.policy import ConvergenceError, Policy, soft_backup, visits
from procab.mdp.process import MDP, Demonstration
from procab.mdp.random_bits import RandomBits
from procab.mdp.specifications import rank_specifications

__all__ = [
    "MDP",
    "ArgumentError",
    "ConvergenceError",
    "Demonstration",
    "Diagram",
    "FitError",
    "MissingLibraryError",
    "Policy",
    "ProcabError",
    "RandomBits",
    "RewardFit",
    "feature_expectations",
    "fit_reward",
    "rank_specifications",
    "soft_backup",
    "visits",
]
